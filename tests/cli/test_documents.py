"""Replies, and other tools' documents, through the command."""

import subprocess

QUICK = ("--executor", "command")

REPORT = """\
---
title: "A report: eval=FALSE"
---

```{r setup, include=FALSE}
ran <- function(name) cat(name, "\\n", sep = "", file = "ran.txt", append = TRUE)
# knitr::opts_chunk$set(eval = FALSE)
text <- "knitr::opts_chunk$set(eval = FALSE)"
```

```{r, eval=FALSE}
ran("switched off")
```

```r
ran("only shown")
```

<!--
```{r, error=TRUE}
ran("in a comment"); stop("on purpose")
```
-->

```{r}
knitr::opts_chunk$set(
  comment = "#>", # it's a prefix, eval = TRUE
  eval = FALSE
)
```

```{r}
ran("off by default")
```

1.  In a list:

    ```{r}
    #| eval: true
    ran("switched on")
    knitr::opts_chunk$set(list(eval = TRUE))
    ```

```{r}
ran("on again")
knitr::knit_exit()
```

```{r}
ran("after the end")
```
"""


def test_r_markdown_runs_what_knitr_runs_and_where(command):
    folder = command.folder / "below"
    folder.mkdir()
    (folder / "report.Rmd").write_text(REPORT)
    knit = ["Rscript", "-e", "knitr::knit('report.Rmd', quiet = TRUE)"]
    subprocess.run(knit, cwd=folder, check=True, capture_output=True)
    expected = (folder / "ran.txt").read_text()
    (folder / "ran.txt").unlink()
    done = command("run", "below/report.Rmd")
    assert (folder / "ran.txt").read_text() == expected == "in a comment\nswitched on\non again\n"
    assert [line.split(":")[2] for line in done.stderr.splitlines()] == ["12", "16", "33", "50"]


def test_quarto_and_jupytext_in_a_kernel(command):
    (command.folder / "a.qmd").write_text(
        "---\njupyter: absent\nexecute:\n  eval: false\n---\n```{python}\nprint('off')\n```\n"
        "```{python}\n#| eval: true\n%%capture\nprint('captured'); word = 'on'\n```\n"
    )
    (command.folder / "b.py").write_text(
        "# ---\n# jupyter:\n#   jupytext: {}\n# ---\n\n# %%\n# %env WORD=$word\n"
        '# %% language="bash"\n# echo "bash sees $WORD"\n'
    )
    done = command("run", "a.qmd", "b.py", "-o", "out.ipynb")
    assert done.stdout == "env: WORD=on\nbash sees on\n"
    assert done.stderr.splitlines() == [
        "cellkeep: a.qmd:7: skipped a chunk: the document's eval is false",
        "cellkeep: a.qmd asks for the kernel 'absent', which was not found; --kernel names another",
    ]
    first = command.notebook("out.ipynb").cells[0]
    assert first.cell_type == "markdown"
    assert "print('off')" in first.source


def test_a_quarto_project_that_sets_eval_is_named(command):
    (command.folder / "_quarto.yml").write_text("execute:\n  eval: false\n")
    (command.folder / "part").mkdir()
    (command.folder / "part/a.qmd").write_text("```{sh}\ntrue\n```\n")
    assert "work/_quarto.yml" in command("run", *QUICK, "part/a.qmd").stderr


def test_stdin_is_plain_code_only_with_a_language(command):
    code = "print('''\n```\n'''.strip())\n"
    assert command("run", *QUICK, "-l", "python", "-", input=code).stdout == "```\n"
    assert "-l LANG runs plain code" in command.refuses("run", "-", input="print(1)")


def test_a_reply_with_only_drafts_says_so(command):
    done = command("run", "-", input="<think>\n```sh\nls\n```\n", code=2)
    assert done.stderr.splitlines() == [
        "cellkeep: stdin:2: skipped the code in the model's reasoning, a draft",
        "cellkeep: stdin: it has no code left to run",
    ]

"""Percent scripts give the cells that jupytext itself reads from them."""

import cellkeep
import jupytext
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

KERNEL = {"name": "python3", "language": "python", "display_name": "Python 3"}
SOURCES = [
    "%matplotlib inline\nimport os",
    "%%time\nx = 1",
    "!pip list \\\n  --local\n! ls\nfiles = !ls\nt = %timeit -o f()",
    "for i in x:\n    %time f(i)\n    !echo {i}\n    y = %time f(i)",
    "# %load_ext autoreload\n# !rm -r build\n# rm -r build\n# why?",
    "len?\n?len\ncd ..\nls\nls = 1\ncat, dog = 1, 2",
    "# 5 % 2\n# a comment\n# listing\nx = 5 %y\n# != 3",
    's = """\n# %env A=1\n%d\n# %%\n"""',
    "%%bash\n# a remark\necho one\n\necho two",
    '%%bash -s "a b" language="x"\necho $1',
    "%%R -i frame\nsummary(frame)",
    "%%writefile a.txt\ntext",
    "%env A=1 # escape",
]


def code_of(notebook):
    return [cell.source for cell in notebook.cells if cell.cell_type == "code"]


@pytest.mark.parametrize(
    ("format", "settings"),
    [
        ("py:percent", {}),
        ("py:percent", {"cell_metadata_json": True}),
        ("py:percent", {"comment_magics": False}),
        (
            "py:percent",
            {"executable": "/usr/bin/env python", "encoding": "# -*- coding: utf-8 -*-"},
        ),
        ("py:hydrogen", {}),
    ],
)
def test_cells_are_those_of_the_notebook(format, settings):
    cells = [new_markdown_cell("%not code"), *map(new_code_cell, SOURCES)]
    cells += [
        new_code_cell("only_in_the_notebook()", metadata={"active": "ipynb"}),
        new_code_cell("also_there()", metadata={"tags": ["a b", "active-ipynb"], "title": "It's"}),
        new_code_cell("only_in_the_script()", metadata={"active": "py"}),
    ]
    notebook = new_notebook(cells=cells, metadata={"kernelspec": KERNEL, "jupytext": settings})
    script = jupytext.writes(notebook, format)
    skipped = []
    blocks = cellkeep.split_script(script, language="python", on_skip=skipped.append)
    assert [block.code for block in blocks] == code_of(jupytext.reads(script, format))
    assert len(blocks) == len(SOURCES) + 2
    line = script.split("\n").index("only_in_the_script()") + 1
    assert skipped == [f"line {line}: skipped a cell that is not active in a notebook"]


def test_without_a_header_comments_stay_comments():
    script = '# %%\n# rm -r build\n# %env A=1\n# %% language="bash"\n# echo hi\n'
    with pytest.warns(cellkeep.SkippedCodeWarning, match="line 3: .* no jupytext header"):
        blocks = cellkeep.split_script(script)
    assert [block.code for block in blocks] == ["# rm -r build\n# %env A=1", "%%bash\necho hi"]


def test_another_of_jupytexts_formats_is_named():
    notebook = new_notebook(cells=[new_code_cell("%env A=1")], metadata={"kernelspec": KERNEL})
    with pytest.warns(cellkeep.SkippedCodeWarning, match="--to py:percent"):
        cellkeep.split_script(jupytext.writes(notebook, "py:light"))


def test_tags_work_as_in_a_notebook():
    script = '# %% tags=["skip-execution"]\nexit 1\n# %% tags=["raises-exception"]\nexit 2\n'
    script += "# %%\nexit 3\n# %%\nexit 4\n"
    with pytest.warns(cellkeep.SkippedCodeWarning, match="line 2: .* skip-execution"):
        blocks = cellkeep.split_script(script, language="sh")
    with cellkeep.Executor(executor="command") as executor:
        assert [result.exit_code for result in executor.run_all(blocks)] == [2, 3]

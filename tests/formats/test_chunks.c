/* Quarto and R Markdown. */
#include "tests/formats/documents.h"

#define TWO_CHUNKS "```{python}\na\n```\n```{python}\n#| eval: true\nb\n```\n"

static void assert_chunks(const char *text, const char *expected)
{
    assert_blocks(QUARTO, NULL, text, expected);
}

TEST(only_chunks_run)
{
    assert_blocks(QUARTO, "python",
                  "```python\na\n```\n```{.python}\nb\n```\n```{{python}}\nc\n```\n```\nd\n```\n"
                  "````md\n```{python}\ne\n```\n````\n```{python}\nf\n```",
                  "python@19:f|!2!5!8!11!14");
    assert_chunks("<!--\n```{r}\na\n```\n-->\n\n      ```{r}\n      b\n      ```", "r@3:a|r@8:b|");
}

TEST(a_chunk_says_whether_it_runs)
{
    const char *skipped[] = {
        "{r, eval=FALSE}\n",
        "{r name, fig.cap='a, eval=TRUE}', eval = F}\n",
        "{r eval=FALSE}\n",
        "{r, eval=nzchar(Sys.getenv('A', 'b'))}\n",
        "{r, child='other.Rmd'}\n",
        "{r}\n#| echo = FALSE,\n#| eval = FALSE\n",
        "{r, eval=TRUE}\n#| eval: !expr FALSE\n",
        "{python}\n#| label: a\n#| eval: false # slow\n",
        "{python}\n# | eval: False\n",
        "{r}\n#| eval: [1, 2]\n",
    };
    for (size_t i = 0; i < COUNT(skipped); i++) {
        AUTO_FREE char *text = text_format("```%sa\n```", skipped[i]);
        assert_chunks(text, "!2");
        assert_blocks(MARKDOWN, NULL, text, "!2");
    }
    assert_chunks("```{r, fig.cap=\"eval=FALSE\", include=FALSE}\na\n```", "r@2:a|");
    assert_chunks("```{python}\n#| fig-cap: |\n#|   eval: false\n%%time\n#| eval: false\n```",
                  "python@4:%%time\n#| eval: false|");
    assert_chunks("```{r, engine='bash', error=TRUE}\na\n```", "?bash@2:a|");
}

TEST(front_matter_sets_the_default)
{
    assert_chunks("---\nexecute:\n  eval: false\n---\n" TWO_CHUNKS, "python@10:b|!6");
    const char *defaults[] = {
        "execute: {echo: true, 'eval': false}",   "eval: false",
        "knitr: {opts_chunk: {eval: no}}",        "format: {html: {execute: {eval: false}}}",
        "{a: &off false, execute: {eval: *off}}",
    };
    for (size_t i = 0; i < COUNT(defaults); i++) {
        AUTO_FREE char *text = text_format("---\n%s\n---\n" TWO_CHUNKS, defaults[i]);
        assert_chunks(text, "python@9:b|!5");
    }
    assert_chunks("---\nexecute: {enabled: false}\n---\n" TWO_CHUNKS, "!5!8");
    assert_chunks("---\nparams: {eval: false}\n---\n" TWO_CHUNKS, "python@5:a|python@9:b|");
    assert_chunks("---\nexecute: {error: true}\n---\n" TWO_CHUNKS, "?python@5:a|?python@9:b|");
}

TEST(r_code_sets_the_default)
{
    assert_chunks("```{r}\nknitr::opts_chunk$set(eval=FALSE)\n```\n" TWO_CHUNKS,
                  "r@2:knitr::opts_chunk$set(eval=FALSE)|python@9:b|!5");
    assert_chunks("```{r}\nif (x)\n  opts_chunk$set(eval=TRUE)\n```\n" TWO_CHUNKS,
                  "r@2:if (x)\n  opts_chunk$set(eval=TRUE)|python@10:b|!6");
    assert_chunks("```{r}\nknitr::knit_exit()\n```\n" TWO_CHUNKS, "r@2:knitr::knit_exit()|!5!8");
}

TEST(code_that_is_kept_elsewhere_is_named)
{
    assert_chunks("{{< include _setup.qmd >}}\n```{r}\na\n```", "r@3:a|!1");
}

TEST(markdown_with_front_matter_and_a_chunk_is_quarto)
{
    assert_blocks(MARKDOWN, NULL, "---\na: b\n---\n```py\na\n```\n```{r}\nb\n```", "r@8:b|!5");
    assert_blocks(MARKDOWN, NULL, "---\na: b: c\n---\n```py\na\n```", "python@5:a|");
}

TEST(bad_settings_are_refused_with_their_line)
{
    assert_unreadable(QUARTO, "---\na: 1\nb: c: d\n---\n", 0, "line 3: the settings are not valid");
    assert_unreadable(QUARTO, "```{r}\n#| a: b: c\n```", 0, "line 2: the settings are not valid");
    AUTO_FREE char *deep = repeated("---\n", "[", 100000, "\n---\n");
    assert_unreadable(QUARTO, deep, 0, "nested over 64 deep");
    AUTO_FREE char *large = repeated("---\n", "- a\n", 300000, "---\n");
    assert_unreadable(QUARTO, large, 0, "limit of 1 MiB");
}

#include "tests/formats/documents.h"

TEST(fences_are_found_wherever_commonmark_allows)
{
    assert_blocks(MARKDOWN, NULL, "Hi\n```Py title=a\nx\n```\n~~~sh\ny\n~~~~",
                  "python@3:x|sh@6:y|");
    assert_blocks(MARKDOWN, NULL, "1. ```python\n   if a:\n     b\n   ```\n",
                  "python@2:if a:\n  b|");
    assert_blocks(MARKDOWN, NULL, "> ```r\n> a\n>\n> b\n> ```\n", "r@2:a\n\nb|");
    assert_blocks(MARKDOWN, NULL, "````python\n```\n````\n", "python@2:```|");
    assert_blocks(MARKDOWN, NULL, "```{r setup, echo=FALSE}\n1\n```\n", "r@2:1|");
    assert_blocks(MARKDOWN, NULL, "```python\n\n```\n```python\n```\n", "");
}

TEST(untagged_fences_take_the_given_language)
{
    assert_blocks(MARKDOWN, NULL, "```\nx\n```\n", "@2:x|");
    assert_blocks(MARKDOWN, "bash", "```\nx\n```\n```py\ny\n```\n", "bash@2:x|python@5:y|");
}

TEST(indented_text_and_comments_never_run)
{
    assert_blocks(MARKDOWN, "python", "Like so:\n\n    erase()\n", "");
    assert_blocks(MARKDOWN, "python", "Write:\n\n    ```python\n    erase()\n    ```\n", "!3");
    assert_blocks(MARKDOWN, "python", "<!--\n```python\nerase()\n```\n-->\n", "!2");
    assert_blocks(MARKDOWN, NULL, "Old: <!-- ```sh\na\n```\n\n-->```sh\nb\n```", "sh@6:b|!1");
    assert_blocks(MARKDOWN, NULL, "<!-- a -->\n`<!--` or <!-- begins one\n```sh\nb\n```",
                  "sh@4:b|");
}

TEST(an_unclosed_fence_is_refused)
{
    assert_unreadable(MARKDOWN, "a\n\n```sh\nrm -r /tmp/", 0, "line 3 is never closed");
    assert_unreadable(MARKDOWN, "````sh\nx\n```\n", 0, "line 1 is never closed");
    assert_unreadable(MARKDOWN, "> ```sh\n> x\ny\n> ```\n", 0, "line 1 is never closed");
    assert_unreadable(MARKDOWN, "- ```sh\n  x\n```sh\ny\n```\n", 0, "line 1 is never closed");
    assert_blocks(MARKDOWN, NULL, "```sh\nx\n```\n```\nstray", "sh@2:x|!4");
    assert_blocks(MARKDOWN, NULL, "```sh\nx\n```\n```\n", "sh@2:x|");
    assert_unreadable(MARKDOWN, "```py\na\nThen: ```py\nb\n```", 0, "before the one on line 3");
    assert_unreadable(MARKDOWN, "Run: ```sh\nrm -r /tmp/", 0, "line 1 is never closed");
    assert_unreadable(MARKDOWN, "```sh\ncat <<E\n```sh\nx\n```\nmo", 0, "line 1 is never closed");
}

TEST(line_ends_and_marks_make_no_difference)
{
    assert_blocks(MARKDOWN, NULL, BYTE_ORDER_MARK "```sh\r\na\r\nb\r\n```\r\n", "sh@2:a\nb|");
    assert_blocks(SCRIPT, "sh", BYTE_ORDER_MARK "# %%\ra\rb\r# %%\r\nc", "sh@2:a\nb|sh@5:c|");
}

TEST(what_is_not_text_is_refused_with_its_line)
{
    assert_unreadable(SCRIPT, "a\nb = 'caf\xE9'\n", 0, "line 2 is not UTF-8");
    assert_unreadable(MARKDOWN, "a\0\n\0", 4, "line 1 is not UTF-8");
    assert_unreadable(SCRIPT, "", CELLKEEP_MAX_DOCUMENT_SIZE + 1, "512 MiB");
}

TEST(a_block_over_the_limit_is_refused_with_its_line)
{
    AUTO_FREE char *text = text_format("a\n# %%%%\n%0*d", (int)CELLKEEP_MAX_CODE_SIZE + 1, 0);
    assert_unreadable(SCRIPT, text, 0, "line 3: the block has");
}

TEST(blocks_and_notices_have_a_limit)
{
    AUTO_FREE char *most = repeated("", "#%%\na\n", 100000, "");
    AUTO(cellkeep_document) *document =
        cellkeep_document_parse(SCRIPT, NULL, most, strlen(most), NULL);
    assert_int_equal(cellkeep_document_count(document), 100000);
    AUTO_FREE char *more = repeated("", "```\na\n```\n", 100001, "");
    assert_unreadable(MARKDOWN, more, 0, "limit of 100000 blocks");

    AUTO_FREE char *hidden = repeated("", "<!-- ``` -->\n", 2000, "");
    AUTO(cellkeep_document) *noisy =
        cellkeep_document_parse(MARKDOWN, NULL, hidden, strlen(hidden), NULL);
    assert_non_null(strstr(cellkeep_document_notice(noisy, 1000, NULL), "no further notice"));
    assert_null(cellkeep_document_notice(noisy, 1001, NULL));

    AUTO_FREE char *tangled = repeated("", "```sh\ncat <<E\n```\n", 5000, "");
    assert_unreadable(MARKDOWN, tangled, 0, "leave a string or a fence open");
}

TEST(scripts_are_cut_at_markers)
{
    assert_blocks(SCRIPT, NULL, "a\n#%%\n\nb\n\n# %% Title\n# %%% Part\nc\n", "@1:a|@4:b|@8:c|");
    assert_blocks(SCRIPT, NULL, "# %% [markdown]\n# Hi\n# %% T [raw]\nx\n# %% [md]\ny\n# %%\nz",
                  "@8:z|");
    assert_blocks(SCRIPT, NULL, "", "");
}

TEST(look_alikes_are_not_markers)
{
    assert_blocks(SCRIPT, NULL, "# %%time\na # %%\nif a:\n  # %%\n  b",
                  "@1:# %%time\na # %%\nif a:\n  # %%\n  b|");
    assert_blocks(SCRIPT, "py", "s = '''\n# %%\n'''\n# %%\nb",
                  "python@1:s = '''\n# %%\n'''|python@5:b|");
    assert_blocks(SCRIPT, NULL, "s = \"'''\" # \"\"\"\n# %%\nb", "@1:s = \"'''\" # \"\"\"|@3:b|");
    assert_blocks(SCRIPT, NULL, "# %% [markdown]\nsay '''\n# %%\nb", "@4:b|");
}

TEST(prose_is_kept_beside_the_blocks)
{
    static const char reply[] = "# Plan\n\n```py\na\n```\n```py\nb\n```\n\nDone.\n";
    AUTO(cellkeep_document) *markdown =
        cellkeep_document_parse(MARKDOWN, NULL, reply, strlen(reply), NULL);
    assert_string_equal(cellkeep_document_prose(markdown, 0), "# Plan");
    assert_string_equal(cellkeep_document_prose(markdown, 1), "");
    assert_string_equal(cellkeep_document_prose(markdown, 2), "Done.");
    assert_null(cellkeep_document_prose(markdown, 3));

    static const char cells[] = "# %% [markdown]\n# # Plan\n#\n# Go.\n# %%\na\n";
    AUTO(cellkeep_document) *script =
        cellkeep_document_parse(SCRIPT, NULL, cells, strlen(cells), NULL);
    assert_string_equal(cellkeep_document_prose(script, 0), "# Plan\n\nGo.");
}

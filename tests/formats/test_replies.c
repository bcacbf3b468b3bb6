/* Markdown as models write it. */
#include "tests/formats/documents.h"

static void assert_reply(const char *text, const char *expected)
{
    assert_blocks(MARKDOWN, NULL, text, expected);
}

TEST(fences_after_and_inside_tags_run)
{
    assert_reply("<think>\nSo.\n</think>\n```py\na\n```", "python@5:a|");
    assert_reply("<think>So.</think>```py\na\n```", "python@2:a|");
    assert_reply("<answer>\n```py\na\n```\n</answer>", "python@3:a|");
    assert_reply("<code lang='x'>```py title=a\na\n```</code>", "python@2:a|");
    assert_reply("<pre>~~~sh\na\n~~~</pre>", "sh@2:a|");
    assert_reply("<step>\n    So:\n\n    ```py\n    if a:\n      b\n    ```\n</step>\n\n"
                 "    ```py\n    c\n    ```",
                 "python@5:if a:\n  b|!10");
    assert_reply("<br>\n\n    ```py\n    c\n    ```", "!3");
}

TEST(reasoning_is_skipped_with_a_notice)
{
    assert_reply("<think>\n\n```py\ndraft\n```\n</think>\n```py\na\n```", "python@8:a|!3");
    assert_reply("<Thinking>```py\ndra</Thinking>\n```py\na\n```", "python@4:a|!1");
    assert_reply("Hm.\n```py\ndraft\n```\n</think>\n```py\na\n```", "python@7:a|!2");
    assert_reply("<think>\n```py\ncut_short()\n```\n", "!2");
    assert_reply("<think>\n```py\ns.split('</think>')\n```\n</think>\n```py\na\n```",
                 "python@7:a|!2");
}

TEST(a_tag_that_is_only_mentioned_hides_nothing)
{
    assert_reply("To strip <think> and `</think>`:\n```py\na\n```\nSo </think> goes.",
                 "python@3:a|");
    assert_reply("```py\ns = '''\n</think>\n<think>\n'''\n```",
                 "python@2:s = '''\n</think>\n<think>\n'''|");
}

TEST(a_fence_may_open_after_prose)
{
    assert_reply("Here it is: ```python\na\n```\nAnd so. ```sh\nb\n```", "python@2:a|sh@5:b|");
    assert_reply("Output: ```\n1\n```\n```py\na\n```", "@2:1|python@5:a|");
    assert_reply("I begin with ```python\nas told.\n```python\na\n```", "python@4:a|!1");
    assert_reply("Fences are ``` or `` ```py ``, as in ```x```.\n```py\na\n```", "python@3:a|");
}

TEST(code_on_the_line_of_a_fence_is_not_lost_in_silence)
{
    assert_reply("```python print(1)```", "!1");
    assert_reply("Run ```python print(1)``` now.", "!1");
    assert_reply("```python import os\na\n```", "python@2:a|!1");
    assert_reply("```python print(1)\n```", "!1");
    assert_reply("```python title=\"a b\" {1}\na\n```\n```py main.py\nb\n```",
                 "python@2:a|python@5:b|");
}

TEST(anything_but_a_language_may_follow_the_closing_fence)
{
    const char *markers[] = {"<end_code>", " <|im_end|>",   "</code>",     "[/PYTHON]",
                             ".",          " That is all.", "Observation:"};
    for (size_t i = 0; i < COUNT(markers); i++) {
        AUTO_FREE char *text = text_format("```py\na\n```%s\n```sh\nb\n```", markers[i]);
        assert_reply(text, "python@2:a|sh@5:b|");
    }
    assert_reply("```py\na\n``` Then: ```sh\nb\n```", "python@2:a|sh@4:b|");
}

TEST(a_closing_fence_may_share_the_last_line_of_code)
{
    assert_reply("```py\na```\nGives:\n```\n1\n```", "python@2:a|@5:1|");
    assert_reply("```sh\na```<end_code>\n```sh\nb\n    ```", "sh@2:a|sh@4:b|");
    assert_reply("```py\ns = '''\n'''```", "python@2:s = '''\n'''|");
    assert_reply("```py\na # strips ```\nb\n```", "python@2:a # strips ```\nb|");
}

TEST(a_fence_in_a_string_does_not_cut_the_block)
{
    const char *const codes[][2] = {
        {"python", "s = '''\n```json\n{}\n```\n'''\nb"},
        {"python", "s = f\"\"\"End with\n```\n\"\"\""},
        {"python", "s = \"\"\"```python\nx\n```\"\"\""},
        {"python", "s = '''Go on:\n```python\n'''"},
        {"python", "s = \"'''\" # '''\nt = s.split('```')"},
        {"python", "%%writefile a.md\n```sh\nx\n```\nEnd"},
        {"bash", "cat >a.md <<-'END'\n```sh\nx\n```\n\tEND\nb"},
        {"bash", "echo $((1<<n)) <<<a"},
        {"markdown", "```sh\nx\n```\n```sh\ny\n```"},
    };
    for (size_t i = 0; i < COUNT(codes); i++) {
        AUTO_FREE char *text = text_format("```%s\n%s\n```\nDone.", codes[i][0], codes[i][1]);
        AUTO_FREE char *expected = text_format("%s@2:%s|", codes[i][0], codes[i][1]);
        assert_reply(text, expected);
    }
}

TEST(a_string_left_open_does_not_swallow_the_next_block)
{
    assert_reply("```py\n'''a\n```\n```py\n'''b'''\n```", "python@2:'''a|python@5:'''b'''|");
    assert_reply("```py\n'''a\n```\n```py\n'''b\n```", "python@2:'''a|python@5:'''b|");
}

TEST(a_fence_swallowed_by_one_that_cannot_run_is_named)
{
    assert_reply("```json\n{}\n```py\na\n```", "json@2:{}\n```py\na|!3");
}

TEST(lists_and_quotes_may_be_ragged)
{
    assert_reply("1. a\n   - b\n\n     ```py\n     x\n     ```", "python@5:x|");
    assert_reply("10. a\nlazy\n\n    ```py\n    x\n    ```", "python@5:x|");
    assert_reply("1. a\n   ```py\nif a:\n    b\n```", "python@3:if a:\n    b|");
    assert_reply("- ```py\n  s = '''\nx\n  '''\n  ```", "python@2:s = '''\nx\n'''|");
    assert_reply("> - ```py\n>   if a:\n>   \tb\n>   ```<end_code>", "python@2:if a:\n\tb|");
    assert_reply("-\t```py\n\tx\n\t```", "python@2:x|");
    assert_reply("- a\n\nb\n\n    ```py\n    x\n    ```", "!5");
}

TEST(plain_code_is_told_from_markdown)
{
    assert_blocks(DETECT, "py", "a\n# %%\nb", "python@1:a|python@3:b|");
    assert_blocks(DETECT, "py", "s = '''\n```sh\nx\n```\n'''",
                  "python@1:s = '''\n```sh\nx\n```\n'''|");
    assert_blocks(DETECT, "py", "f('```') # ```py", "python@1:f('```') # ```py|");
    assert_blocks(DETECT, "sh", "cat <<E\n```\nE", "sh@1:cat <<E\n```\nE|");
    assert_blocks(DETECT, "py", "It's so: ```\na\n```", "python@2:a|");
    assert_blocks(DETECT, "py", "Use \"\"\" so:\n1. ```\n   a\n   ```", "python@3:a|");
}

#include "executors/output/traceback.h"
#include "tests/harness/check.h"

#define HEADER "Traceback (most recent call last):\n"
#define FRAME "  File \"a.py\", line 1, in <module>\n    f()\n"

static const char *render(const char *entries, bool shorten)
{
    struct buffer *out = new_buffer();
    traceback_render(out, parse(entries), shorten);
    return buffer_text(out);
}

static const char ipython[] =
    "['\\u001b[31m-------\\u001b[0m', 'Cell In[1], line 1\\n--> 1 go()\\n',"
    " 'File \\u001b[32m/v/site-packages/a.py:1\\u001b[0m, in first()\\n',"
    " 'File ~/v/lib/python3.11/b.py:2, in second()\\n',"
    " 'File /work/mine.py:3, in callback()\\n--> 3 open(/lib/python)\\n',"
    " 'File index.pyx:4, in third()\\n', 'File /v/site-packages/c.py:5, in last()\\n',"
    " 'KeyError: /v/site-packages/']";

TEST(short_keeps_the_users_frames_and_the_last_of_a_library)
{
    assert_text(render(ipython, true), "Cell In[1], line 1\n--> 1 go()\n"
                                       "  [2 library frames left out]\n"
                                       "File /work/mine.py:3, in callback()\n"
                                       "--> 3 open(/lib/python)\n"
                                       "  [1 library frame left out]\n"
                                       "File /v/site-packages/c.py:5, in last()\n"
                                       "KeyError: /v/site-packages/\n");
}

TEST(full_keeps_every_frame_without_colours)
{
    const char *text = render(ipython, false);
    assert_has(text, "File /v/site-packages/a.py:1, in first()");
    assert_has(text, "second()");
    assert_has(text, "third()");
    assert_lacks(text, "left out");
}

TEST(entries_of_any_type_are_harmless)
{
    assert_text(render("[7, null, ['x'], 'Error: e']", true), "Error: e\n");
    assert_text(render("{}", true), "");
}

static json_t *parse_stderr(const char *before, const char *traceback)
{
    const char *start, *text = format("%s%s", before, traceback);
    json_t *content = keep_json(traceback_parse(text, &start));
    REQUIRE(content, "found no traceback in %s", text);
    assert_text(start, traceback);
    return content;
}

TEST(the_traceback_at_the_end_of_stderr_is_read)
{
    assert_json(
        parse_stderr("warning\n", HEADER FRAME "pkg.Bad: one: two\nthree\n"),
        "{'ename': 'pkg.Bad', 'evalue': 'one: two\\nthree', 'traceback':"
        " ['Traceback (most recent call last):',"
        "  '  File \\'a.py\\', line 1, in <module>\\n    f()', 'pkg.Bad: one: two\\nthree']}");
}

TEST(an_exception_may_have_no_message)
{
    json_t *content = parse_stderr("", HEADER FRAME "KeyboardInterrupt\n");
    assert_text(json_text_or(content, "ename", NULL), "KeyboardInterrupt");
    assert_text(json_text_or(content, "evalue", NULL), "");
}

TEST(a_chain_is_one_traceback_and_an_earlier_one_is_not_part_of_it)
{
    json_t *content = parse_stderr(HEADER FRAME "Logged: earlier\n", HEADER FRAME
                                   "KeyError: 1\n\nDuring handling of the above exception, another "
                                   "exception occurred:\n\n" HEADER FRAME "ValueError: 2\n");
    assert_text(json_text_or(content, "ename", NULL), "ValueError");
}

TEST(a_syntax_error_has_no_header)
{
    json_t *content = parse_stderr(HEADER FRAME "Logged: earlier\n",
                                   "  File \"a.py\", line 1\n    x = (\n        ^\n"
                                   "SyntaxError: '(' was never closed\n");
    assert_text(json_text_or(content, "ename", NULL), "SyntaxError");
}

TEST(other_text_is_no_traceback)
{
    const char *start,
        *texts[] = {"", "Error: no\n", HEADER, HEADER FRAME, FRAME "just some words"};
    for (size_t i = 0; i < COUNT(texts); i++)
        REQUIRE(!keep_json(traceback_parse(texts[i], &start)), "found one in %s", texts[i]);
}

#define LINK "'\\nThe above exception was the direct cause of the following exception:\\n'"
#define CAUGHT(message)                                                                            \
    "['-----', 'E   Traceback (most recent call last)',"                                           \
    " 'File /v/site-packages/a.py:1, in inner()\\n--> 1 look()\\n', '" message "', " LINK ","      \
    " 'KeyError   Traceback (most recent call last)', 'Cell In[1], line 1\\n--> 1 go()\\n',"       \
    " 'File /v/site-packages/a.py:8, in outer()\\n    7 if a->b:\\n--> 8 raise\\n    9 x\\n',"     \
    " 'KeyError: 7']"
#define OUTER                                                                                      \
    "KeyError   Traceback (most recent call last)\nCell In[1], line 1\n--> 1 go()\n"               \
    "File /v/site-packages/a.py:8, in outer()\n--> 8 raise\nKeyError: 7\n"

TEST(what_a_library_caught_itself_takes_two_lines_or_none)
{
    assert_text(render(CAUGHT("KeyError: 7"), true), OUTER);
    assert_text(render(CAUGHT("ValueError: no 7"), true),
                "ValueError: no 7\n"
                "The above exception was the direct cause of the following exception:\n" OUTER);
    assert_has(render(CAUGHT("KeyError: 7"), false), "look()");
    assert_has(render(CAUGHT("KeyError: 7"), false), "9 x");
}

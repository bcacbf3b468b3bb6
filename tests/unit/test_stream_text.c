#include "kernel_client/stream_text.h"
#include "tests/harness/check.h"
#include "tests/harness/random.h"

/* NULL if the fast path declines. The content gets no NUL, so that a read past it is caught. */
static json_t *read_fast(const char *content, size_t size)
{
    char *exact = memcpy(keep(malloc(size), free), content, size);
    struct stream_text stream;
    if (!stream_text_open(&stream, exact, size))
        return NULL;
    struct buffer *slice = new_buffer(), *text = new_buffer();
    slice->ceiling = STREAM_SLICE_SIZE;
    while (stream_text_read(&stream, slice))
        buffer_append(text, slice->data, slice->size);
    assert_false(slice->failed);
    return keep_json(json_pack("{ss so}", "name", stream.is_stderr ? "stderr" : "stdout", "text",
                               json_from_bytes(buffer_text(text), text->size)));
}

static void compare_paths(const char *text)
{
    const char *space = random_below(2) ? " " : "";
    const char *content = format("{\"name\":%s\"%s\",%s\"text\":%s\"%s\"}", space,
                                 random_below(2) ? "stdout" : "stderr", space, space, text);
    json_t *plain = keep_json(json_read(content, strlen(content), NULL));
    REQUIRE(plain && json_equal(read_fast(content, strlen(content)), plain),
            "the paths differ on %s", excerpt(content));
}

static const char *const pieces[] = {
    "a",       " ",       "é",    "🙂",    "\\n",     "\\r", "\\t",     "\\b",     "\\f",
    "\\/",     "\\\"",    "\\\\", "\\u0000", "\\u001b", "u",   "\\u00E9", "\\u6f22", "\\ud83d",
    "\\ude42", "\\uffff", "\xFF", "\xE6",    "\xBC",    "}",   NULL};

static void short_text_agrees(void)
{
    compare_paths(random_text(pieces, random_below(20)));
}

TEST(any_text_reads_as_on_the_plain_path)
{
    for_seeds(5000, short_text_agrees);
}

static void text_at_a_slice_end_agrees(void)
{
    compare_paths(
        format("%*s%s", (int)(STREAM_SLICE_SIZE - random_below(40)), "", random_text(pieces, 20)));
}

TEST(an_escape_may_lie_across_the_end_of_a_slice)
{
    for_seeds(150, text_at_a_slice_end_agrees);
}

TEST(other_layouts_are_left_to_the_plain_path)
{
    const char *contents[] = {"{\"text\": \"a\", \"name\": \"stdout\"}",
                              "{\"name\": \"stdout\", \"text\": \"a\", \"more\": \"b\"}",
                              "{\"name\": \"stdlog\", \"text\": \"a\"}",
                              "{\"name\": \"stdout\", \"text\": [\"a\"]}",
                              "{\"name\": \"stdout\", \"text\": \"a\\\"}"};
    for (size_t i = 0; i < COUNT(contents); i++)
        REQUIRE(!read_fast(contents[i], strlen(contents[i])), "took %s", contents[i]);
}

TEST(content_that_is_cut_short_is_declined)
{
    const char *content = "{\"name\": \"stdout\", \"text\": \"a\\\\\\ud83d\\ude42\\\"\"}";
    assert_json(read_fast(content, strlen(content)), "{'name': 'stdout', 'text': 'a\\\\🙂\\\"'}");
    for (size_t size = 1; size < strlen(content); size++)
        assert_null(read_fast(content, size));
}

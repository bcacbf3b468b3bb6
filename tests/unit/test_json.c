#include "tests/harness/check.h"
#include "tests/harness/random.h"

#define BAD REPLACEMENT_CHARACTER

static json_t *read_text(const char *text)
{
    return keep_json(json_read(text, strlen(text), NULL));
}

static const char *rewritten(const char *text, size_t flags)
{
    struct buffer *out = new_buffer();
    json_t *value = read_text(text);
    REQUIRE(value, "cannot read %s", excerpt(text));
    assert_true(json_write(out, value, JSON_COMPACT | flags));
    return buffer_text(out);
}

TEST(numbers_keep_their_digits)
{
    const char *text = "[0,-0.0,0.1,1.10,1e999,-1E-999,5e-324,3.141592653589793238462643,"
                       "9223372036854775807,9223372036854775808,-9223372036854775809,"
                       "1000000000000000000000000000000]";
    assert_text(rewritten(text, 0), text);
}

TEST(non_finite_numbers_are_null_unless_asked_for)
{
    const char *text = "{\"a\":NaN,\"b\":[Infinity,-Infinity],\"c\":\"NaN\"}";
    assert_text(rewritten(text, JSON_WRITE_NAN), text);
    assert_text(rewritten(text, 0), "{\"a\":null,\"b\":[null,null],\"c\":\"NaN\"}");
}

TEST(numbers_can_be_read_as_doubles)
{
    double number;
    assert_true(json_to_number(read_text("2.5"), &number) && number == 2.5);
    assert_true(json_to_number(read_text("-7"), &number) && number == -7);
    assert_true(json_to_number(read_text("100000000000000000000"), &number) && number == 1e20);
    assert_false(json_to_number(read_text("NaN"), &number));
    assert_false(json_to_number(read_text("\"2.5\""), &number));
    assert_false(json_to_number(NULL, &number));
    assert_text(keep(json_to_text(keep_json(json_literal("1.50"))), free), "1.50");
}

TEST(bad_text_is_repaired)
{
    assert_json(read_text("\"a\xFFz\""), "'a" BAD "z'");
    assert_json(read_text("\"cut \xE6\xBC\""), "'cut " BAD "'");
    assert_json(read_text("\"\\ud800 \\udc00 \\ud83d\\ude42\""), "'" BAD " " BAD " 🙂'");
    assert_json(read_text("\"\\\\ud800\""), "'\\\\ud800'");
    assert_json(read_text("{\"k\\u0000\" : \"v\\u0000\"}"), "{'k" BAD "': 'v\\u0000'}");
}

TEST(deep_nesting_is_cut_and_its_neighbours_stay)
{
    const char *text = format("[%s\"]\"%s,7]", repeat("[", 100000), repeat("]", 100000));
    assert_text(rewritten(text, 0), format("[%snull%s,7]", repeat("[", 999), repeat("]", 999)));
}

TEST(what_is_not_json_is_refused)
{
    const char *texts[] = {"", "{", "[1,]", "01", "1.", "-", "\"open", "\"\\", "{\"a\"}", "1 2"};
    for (size_t i = 0; i < COUNT(texts); i++)
        REQUIRE(!read_text(texts[i]), "read <%s>", texts[i]);
}

/* Inside the library a number is a marked string, and the mark begins with two noncharacters. */
TEST(text_that_looks_like_a_marked_number_stays_text)
{
    const char *text = "[\"\xEF\xB7\x90\xEF\xB7\xAF"
                       "42\"]";
    assert_text(rewritten(text, 0), text);
    assert_text(rewritten("[\"\\ufdd0\\ufdef42\"]", 0), text);
    assert_null(json_text_or(read_text("{\"n\": 1.5}"), "n", NULL));
}

TEST(text_is_joined_as_in_a_notebook)
{
    struct buffer *out = new_buffer();
    json_join(out, parse("['a\\n', 7, 'b']"));
    json_join(out, parse("'c'"));
    json_join(out, parse("{'d': 'e'}"));
    assert_text(buffer_text(out), "a\nbc");
}

static void add_value(struct buffer *out, int depth)
{
    static const char *const scalars[] = {"true", "null",     "-3",   "0.30000000000000004",
                                          "1e+5", "Infinity", "NaN",  "123456789012345678901",
                                          "0",    "-1.5E-07", "false"};
    static const char *const letters[] = {"a", "\\\"", "\\\\", "\\n", "é",   "🙂", "1.5",
                                          ":", "[",    "}",    ",",   "NaN", NULL};
    size_t kind = random_below(depth ? 4 : 2);
    if (kind == 0) {
        buffer_add(out, RANDOM_ITEM(scalars));
    } else if (kind == 1) {
        buffer_printf(out, "\"%s\"", random_text(letters, random_below(6)));
    } else {
        buffer_add(out, kind == 2 ? "[" : "{");
        for (size_t left = random_below(5); left--; buffer_add(out, left ? "," : "")) {
            if (kind == 3)
                buffer_printf(out, "\"%s_%zu\":", random_text(letters, 2), left);
            add_value(out, depth - 1);
        }
        buffer_add(out, kind == 2 ? "]" : "}");
    }
}

static void comes_back_the_same(void)
{
    struct buffer *text = new_buffer();
    add_value(text, 4);
    assert_text(rewritten(text->data, JSON_WRITE_NAN), text->data);
}

TEST(any_document_comes_back_byte_for_byte)
{
    for_seeds(2000, comes_back_the_same);
}

static void reads_as_valid_text(void)
{
    static const char *const pieces[] = {"a",        "\xFF",    "\xC3",    "\xA9",
                                         "\xF0\x9F", "\\ud83d", "\\ude42", "\xED\xA0\x80",
                                         "\\\\",     "\\u0000", NULL};
    const char *text = random_text(pieces, random_below(12));
    const char *written = rewritten(format("{\"%s\":\"%s\"}", text, text), 0);
    assert_non_null(keep_json(json_loads(written, JSON_ALLOW_NUL, NULL)));
}

TEST(any_bytes_in_a_string_give_strict_json)
{
    for_seeds(2000, reads_as_valid_text);
}

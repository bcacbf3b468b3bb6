#include "kernel_client/wire.h"
#include "support/json_scan.h"
#include "tests/harness/check.h"
#include "tests/harness/random.h"

#include <fnmatch.h>

#define HEADER "{\"msg_type\": \"status\"}"

static struct frame *sign(const char *key, const char *header, const char *parent,
                          const char *metadata, const char *content)
{
    const char *texts[] = {"", header, parent, metadata, content};
    struct frame *frames = keep(calloc(FRAME_COUNT, sizeof *frames), free);
    for (int i = 0; i < FRAME_COUNT; i++)
        frames[i] = (struct frame){format("%s", texts[i]), strlen(texts[i])};
    char *signature = keep(malloc(WIRE_SIGNATURE_SIZE), free);
    wire_sign(key, frames, signature);
    frames[FRAME_SIGNATURE] = (struct frame){signature, strlen(signature)};
    return frames;
}

static void release_message(void *message)
{
    message_clear(message);
    free(message);
}

static struct message *receive(const char *key, const struct frame *frames)
{
    struct message *message = keep(calloc(1, sizeof *message), release_message);
    return wire_parse(key, frames, message) ? message : NULL;
}

/* Test cases 2 and 6 of RFC 4231: keys shorter and longer than the hash's block. */
TEST(signatures_match_known_vectors)
{
    assert_text(sign("Jefe", "what do ", "ya want ", "for ", "nothing?")->data,
                "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843");
    assert_text(sign(repeat("\xaa", 131), "Test Using Larger ", "Than Block-Size Key", "",
                     " - Hash Key First")
                    ->data,
                "60e431591ee0b67f0d8a26aacbf5b77f8e0bc6213728c5140546040f0ee37f54");
}

TEST(a_signed_message_is_parsed)
{
    struct message *message = receive(
        "key", sign("key", HEADER, "{\"msg_id\": \"p\"}", "{\"cellkeep\": [1]}", "{\"c\": 2}"));
    assert_non_null(message);
    assert_text(message->type, "status");
    assert_text(message->parent_id, "p");
    assert_json(message->extension, "[1]");
    assert_json(message->content, "{'c': 2}");
}

TEST(an_empty_key_turns_signing_off)
{
    struct frame *frames = sign("", HEADER, "{}", "{}", "{}");
    assert_int_equal(frames[FRAME_SIGNATURE].size, 0);
    assert_non_null(receive("", frames));
    assert_null(receive("key", frames));
}

TEST(any_changed_byte_or_cut_signature_is_refused)
{
    struct frame *frames = sign("key", HEADER, "{}", "{}", "{\"n\": 1}");
    assert_null(receive("other", frames));
    for (int frame = 0; frame < FRAME_COUNT; frame++) {
        for (size_t i = 0; i < frames[frame].size; i++) {
            char *byte = (char *)frames[frame].data + i;
            *byte ^= 1;
            REQUIRE(!receive("key", frames), "took a change at %zu of frame %d", i, frame);
            *byte ^= 1;
        }
    }
    assert_non_null(receive("key", frames));
    while (frames[FRAME_SIGNATURE].size--)
        assert_null(receive("key", frames));
}

TEST(malformed_messages_are_refused)
{
    const char *headers[] = {"", "[]", "{}", "{\"msg_type\": 7}", "{\"msg_type\""};
    for (size_t i = 0; i < COUNT(headers); i++)
        assert_null(receive("key", sign("key", headers[i], "{}", "{}", "{}")));
    const char *contents[] = {"", "[]", "null", "\"text\"", "{"};
    for (size_t i = 0; i < COUNT(contents); i++)
        assert_null(receive("key", sign("key", HEADER, "{}", "{}", contents[i])));
}

TEST(a_message_without_a_proper_parent_has_an_empty_one)
{
    const char *parents[] = {"{}", "null", "", "{\"msg_id\": []}"};
    for (size_t i = 0; i < COUNT(parents); i++)
        assert_text(receive("key", sign("key", HEADER, parents[i], "{}", "{}"))->parent_id, "");
}

static size_t scanned;

static void parent_is_what_a_full_parse_gives(void)
{
    static const char *const keys[] = {"\"msg_id\"", "\"msg_id\"", "\"msg_i\"",       "\"msg_ids\"",
                                       "\"\"",       "\"date\"",   "\"msg\\u005fid\""};
    static const char *const values[] = {
        "\"a\"",    "\"b_1\"", "\"\"",   "null", "\"msg_id\"",        "\", }:\"",
        "\"\\\"\"", "\"é\"",   "\"\t\"", "7",    "{\"msg_id\":\"c\"}"};
    static const char *const gaps[] = {"", "", "", "", "", "", " ", " ", "  ", "\n"};
    struct buffer *text = new_buffer();
    for (size_t i = 0, count = 1 + random_below(3); i < count; i++) {
        const char *pieces[] = {i ? "," : "{", RANDOM_ITEM(keys), ":", RANDOM_ITEM(values)};
        for (size_t j = 0; j < COUNT(pieces); j++)
            buffer_printf(text, "%s%s", pieces[j], RANDOM_ITEM(gaps));
    }
    buffer_add(text, "}");
    if (!random_below(3))
        buffer_splice(text, random_below(text->size), random_below(2), &"\",:{}n"[random_below(6)],
                      random_below(2));
    const char *parent = buffer_text(text), *value;
    scanned += json_scan_flat_object(parent, parent + text->size, "msg_id", &value, &(size_t){0});
    assert_text(receive("", sign("", HEADER, parent, "{}", "{}"))->parent_id,
                json_text_or(keep_json(json_read(parent, text->size, NULL)), "msg_id", ""));
}

TEST(the_fast_path_for_headers_agrees_with_the_plain_one)
{
    for_seeds(5000, parent_is_what_a_full_parse_gives);
    assert_in_range(scanned, 200, 4800);
}

TEST(oversized_content_is_marked_and_not_parsed)
{
    const char *content = format("{\"a\": \"%s\"}", repeat(repeat("x", KIB), 64 * KIB));
    struct message *message = receive("", sign("", HEADER, "{}", "{}", content));
    assert_true(message && message->too_large);
    assert_null(message->content);
}

TEST(an_oversized_error_keeps_its_name)
{
    const char *content = format("{\"traceback\": [\"\\\"ename\\\": %s\"], \"ename\": \"Odd\"}",
                                 repeat(repeat("x", KIB), 64 * KIB));
    struct message *message =
        receive("", sign("", "{\"msg_type\": \"error\"}", "{}", "{}", content));
    assert_true(message && !message->too_large);
    assert_text(json_text_or(message->content, "ename", NULL), "Odd");
}

TEST(a_header_has_what_kernels_insist_on)
{
    json_t *header = keep_json(json_loads(keep(wire_header("s", "i", "t"), free), 0, NULL));
    const char *date = json_text_or(header, "date", "");
    REQUIRE(fnmatch("2*-*-*T??:??:??.??????Z", date, 0) == 0, "the date is %s", date);
    json_object_del(header, "date");
    assert_json(header, "{'msg_id': 'i', 'msg_type': 't', 'session': 's', 'version': '5.3',"
                        " 'username': 'cellkeep'}");
}

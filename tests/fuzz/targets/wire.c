/* A message's header, parent, metadata and content, one a record. The fast paths for headers and
 * printed text give what the plain one does. */
#include "kernel_client/wire.h"
#include "tests/fuzz/fuzz.h"

/* Filler at the start of the text moves the end of the first slice into it. */
static void compare_with_plain_path(const struct frame *content, size_t filler)
{
    struct stream_text stream;
    AUTO_BUFFER padded = BUFFER(GIB);
    AUTO_BUFFER slice = BUFFER(STREAM_SLICE_SIZE);
    AUTO_BUFFER bytes = BUFFER(GIB);
    REQUIRE(stream_text_open(&stream, content->data, content->size));
    size_t head = (size_t)(stream.next - content->data);
    buffer_append(&padded, content->data, head);
    add_filler(&padded, filler);
    buffer_append(&padded, stream.next, content->size - head);
    REQUIRE(stream_text_open(&stream, padded.data, padded.size));
    while (stream_text_read(&stream, &slice))
        buffer_append(&bytes, slice.data, slice.size);

    json_auto_t *plain = json_read(content->data, content->size, NULL);
    if (!plain)
        return;
    REQUIRE(bytes.size >= filler);
    json_auto_t *text = json_from_bytes(buffer_text(&bytes) + filler, bytes.size - filler);
    REQUIRE(json_equal(text, json_object_get(plain, "text")));
    REQUIRE(text_equals(json_text_or(plain, "name", NULL), stream.is_stderr ? "stderr" : "stdout"));
}

/* Few changes leave a whole message valid, so the input is also tried as the text alone. */
static void try_as_text(const char *data, size_t size)
{
    AUTO_BUFFER content = BUFFER(GIB);
    buffer_add(&content, "{\"name\":\"stdout\",\"text\":\"");
    buffer_append(&content, data, size);
    buffer_add(&content, "\"}");
    struct frame frame = {content.data, content.size};
    if (stream_text_open(&(struct stream_text){0}, frame.data, frame.size))
        compare_with_plain_path(&frame, 0);
}

static void require_name(const char *name, const struct frame *frame, const char *key)
{
    json_auto_t *plain = json_read(frame->data, frame->size, NULL);
    const char *wanted = json_text_or(plain, key, "");
    REQUIRE(text_equals(name, strlen(wanted) < WIRE_ID_SIZE ? wanted : ""));
}

void fuzz(const char *data, size_t size)
{
    try_as_text(data, size);
    char signature[WIRE_SIGNATURE_SIZE];
    struct frame frames[FRAME_COUNT] = {{signature, sizeof signature - 1}};
    const char *end = data + size;
    for (int i = FRAME_HEADER; i < FRAME_COUNT; i++)
        frames[i].size = take_record(&data, end, &frames[i].data);
    wire_sign("key", frames, signature);

    struct message message;
    REQUIRE(!wire_parse("other key", frames, &message));
    if (!wire_parse("key", frames, &message))
        return;
    REQUIRE(*message.type);
    require_name(message.type, &frames[FRAME_HEADER], "msg_type");
    require_name(message.parent_id, &frames[FRAME_PARENT], "msg_id");
    if (message.content) {
        REQUIRE(json_is_object(message.content));
    } else {
        compare_with_plain_path(&frames[FRAME_CONTENT], 0);
        compare_with_plain_path(&frames[FRAME_CONTENT], STREAM_SLICE_SIZE - size % 64);
    }
    message_clear(&message);
}

#include "kernel_client/wire.h"

#include "support/json.h"
#include "support/json_scan.h"
#include "support/text.h"

static json_t *parse_frame(const struct frame *frame, size_t limit)
{
    return frame->size <= limit ? json_read(frame->data, frame->size, NULL) : NULL;
}

/* Headers are most of a short block's bytes, and of each only one member matters. */
static void read_name(char name[WIRE_ID_SIZE], const struct frame *frame, const char *key)
{
    json_auto_t *whole = NULL;
    const char *text;
    size_t size;
    if (!json_scan_flat_object(frame->data, frame->data + frame->size, key, &text, &size)) {
        whole = parse_frame(frame, MIB);
        size = strlen(text = json_text_or(whole, key, ""));
    }
    if (text && size < WIRE_ID_SIZE)
        *(char *)mempcpy(name, text, size) = '\0';
}

static json_t *read_extension(const struct frame *metadata)
{
    static const char key[] = "cellkeep";
    json_auto_t *whole = memmem(metadata->data, metadata->size, key, strlen(key))
                             ? parse_frame(metadata, MIB)
                             : NULL;
    return json_incref(json_object_get(whole, key));
}

/* Of an error that is too large to parse, the name. Inside a string, this key's quote would follow
 * a backslash. */
static json_t *read_error_name(const struct frame *content)
{
    static const char key[] = "\"ename\":";
    const char *end = content->data + content->size;
    const char *name = memmem(content->data, content->size, key, strlen(key));
    if (!name)
        return NULL;
    name += strlen(key);
    if (!json_scan_take(&name, end, "\""))
        return NULL;
    const char *quote = json_scan_string_end(name, end);
    json_t *text = quote < end
                       ? parse_frame(&(struct frame){name - 1, (size_t)(quote - name) + 2}, KIB)
                       : NULL;
    return json_pack("{ss so ss}", "status", "error", "ename", text, "evalue",
                     "[a message of over 64 MiB was left out]");
}

bool wire_parse(const char *key, const struct frame *frames, struct message *message)
{
    *message = (struct message){0};
    if (!wire_is_authentic(key, frames))
        return false;
    read_name(message->type, &frames[FRAME_HEADER], "msg_type");
    read_name(message->parent_id, &frames[FRAME_PARENT], "msg_id");
    message->extension = read_extension(&frames[FRAME_METADATA]);

    const struct frame *content = &frames[FRAME_CONTENT];
    if (text_equals(message->type, "stream") &&
        stream_text_open(&message->stream, content->data, content->size))
        return true;
    message->too_large = content->size > WIRE_MAX_PARSED_SIZE;
    message->content = parse_frame(content, WIRE_MAX_PARSED_SIZE);
    if (message->too_large && text_among(message->type, "error execute_reply")) {
        message->content = read_error_name(content);
        message->too_large = !message->content;
    }
    if (*message->type && (message->too_large || json_is_object(message->content)))
        return true;
    message_clear(message);
    return false;
}

void message_clear(struct message *message)
{
    json_decref(message->extension);
    json_decref(message->content);
    *message = (struct message){0};
}

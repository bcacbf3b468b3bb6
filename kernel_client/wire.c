#include "kernel_client/wire.h"

#include "kernel_client/fast_hmac.h"
#include "support/json.h"
#include "support/text.h"

#include <sodium.h>
#include <stdatomic.h>
#include <time.h>

/* An ordinary session never gets to the second, and so never loads libcrypto. */
#define LARGE_CONTENT (4 * KIB)
#define FLOOD (16 * MIB)

static bool is_part_of_flood(const struct frame *content)
{
    static atomic_size_t total;
    return content->size >= LARGE_CONTENT &&
           atomic_fetch_add(&total, content->size) + content->size > FLOOD;
}

static void plain_hmac(const char *key, const struct frame *frames, unsigned char *digest)
{
    crypto_auth_hmacsha256_state state;
    crypto_auth_hmacsha256_init(&state, (const unsigned char *)key, strlen(key));
    for (int i = FRAME_HEADER; i < FRAME_COUNT; i++)
        crypto_auth_hmacsha256_update(&state, (const unsigned char *)frames[i].data,
                                      frames[i].size);
    crypto_auth_hmacsha256_final(&state, digest);
}

void wire_sign(const char *key, const struct frame *frames, char signature[WIRE_SIGNATURE_SIZE])
{
    *signature = '\0';
    if (!*key)
        return;
    unsigned char digest[crypto_auth_hmacsha256_BYTES];
    if (!is_part_of_flood(&frames[FRAME_CONTENT]) ||
        !fast_hmac(key, frames + FRAME_HEADER, FRAME_COUNT - FRAME_HEADER, digest))
        plain_hmac(key, frames, digest);
    sodium_bin2hex(signature, WIRE_SIGNATURE_SIZE, digest, sizeof digest);
}

json_t *wire_header(const char *session, const char *id, const char *type)
{
    struct timespec now;
    struct tm utc;
    char seconds[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(seconds, sizeof seconds, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &utc));
    return json_pack("{ss ss ss ss ss so}", "msg_id", id, "msg_type", type, "session", session,
                     "username", "cellkeep", "version", "5.3", "date",
                     json_sprintf("%s.%06ldZ", seconds, now.tv_nsec / 1000));
}

static bool is_authentic(const char *key, const struct frame *frames)
{
    char expected[WIRE_SIGNATURE_SIZE];
    wire_sign(key, frames, expected);
    const struct frame *given = &frames[FRAME_SIGNATURE];
    return !*key || (given->size == strlen(expected) &&
                     sodium_memcmp(given->data, expected, given->size) == 0);
}

static json_t *parse_frame(const struct frame *frame, size_t limit)
{
    return frame->size <= limit ? json_read(frame->data, frame->size, NULL) : NULL;
}

bool wire_parse(const char *key, const struct frame *frames, struct message *message)
{
    *message = (struct message){0};
    if (!is_authentic(key, frames))
        return false;
    message->header = parse_frame(&frames[FRAME_HEADER], MIB);
    message->parent = parse_frame(&frames[FRAME_PARENT], MIB);
    message->metadata = parse_frame(&frames[FRAME_METADATA], MIB);
    message->type = json_text_or(message->header, "msg_type", NULL);
    message->parent_id = json_text_or(message->parent, "msg_id", "");

    const struct frame *content = &frames[FRAME_CONTENT];
    if (text_equals(message->type, "stream") &&
        stream_text_open(&message->stream, content->data, content->size))
        return true;
    message->too_large = content->size > WIRE_MAX_PARSED_SIZE;
    message->content = parse_frame(content, WIRE_MAX_PARSED_SIZE);
    if (message->type && (message->too_large || json_is_object(message->content)))
        return true;
    message_clear(message);
    return false;
}

void message_clear(struct message *message)
{
    json_decref(message->header);
    json_decref(message->parent);
    json_decref(message->metadata);
    json_decref(message->content);
    *message = (struct message){0};
}

#include "support/jupyter_frames.h"

#include "support/fast_hmac.h"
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

char *wire_header(const char *session, const char *id, const char *type)
{
    struct timespec now;
    struct tm utc;
    char seconds[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(seconds, sizeof seconds, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &utc));
    return text_format("{\"msg_id\":\"%s\",\"msg_type\":\"%s\",\"session\":\"%s\","
                       "\"username\":\"cellkeep\",\"version\":\"5.3\",\"date\":\"%s.%06ldZ\"}",
                       id, type, session, seconds, now.tv_nsec / 1000);
}

bool wire_is_authentic(const char *key, const struct frame *frames)
{
    char expected[WIRE_SIGNATURE_SIZE];
    wire_sign(key, frames, expected);
    const struct frame *given = &frames[FRAME_SIGNATURE];
    return !*key || (given->size == strlen(expected) &&
                     sodium_memcmp(given->data, expected, given->size) == 0);
}

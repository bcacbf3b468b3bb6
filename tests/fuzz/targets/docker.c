/* An attached container's stream, however it is cut, is sorted as by a reader that sees it whole.
 */
#include "executors/places/container/docker/multiplex.h"
#include "tests/fuzz/fuzz.h"

#define HEADER_SIZE 8
#define TAIL_SIZE 64

static void sort_whole(const unsigned char *at, const unsigned char *end, struct buffer *out,
                       struct buffer *rest)
{
    while (end - at >= HEADER_SIZE) {
        size_t size = (size_t)at[4] << 24 | (size_t)at[5] << 16 | (size_t)at[6] << 8 | at[7];
        size_t left = (size_t)(end - at) - HEADER_SIZE;
        size = size < left ? size : left;
        buffer_append(at[0] == 1 ? out : rest, at + HEADER_SIZE, size);
        at += HEADER_SIZE + size;
    }
    buffer_drop_front(rest, rest->size > TAIL_SIZE ? rest->size - TAIL_SIZE : 0);
}

static void play(struct buffer *out, const char *data, size_t size, bool cut)
{
    AUTO_BUFFER complaints = BUFFER(TAIL_SIZE);
    struct multiplex multiplex = {.complaints = &complaints};
    for (size_t at = 0, piece; at < size; at += piece) {
        piece = cut ? piece_size(data + at, size - at) : size;
        AUTO_FREE char *chunk = malloc(piece);
        REQUIRE(chunk);
        memcpy(chunk, data + at, piece);
        buffer_append(out, chunk, multiplex_unwrap(&multiplex, chunk, piece));
    }
    AUTO_BUFFER expected = BUFFER(GIB);
    AUTO_BUFFER rest = BUFFER(GIB);
    sort_whole((const unsigned char *)data, (const unsigned char *)data + size, &expected, &rest);
    REQUIRE(same_bytes(out, &expected) && same_bytes(&complaints, &rest));
}

void fuzz(const char *data, size_t size)
{
    require_same_when_cut(play, data, size);
}

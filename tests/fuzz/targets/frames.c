/* What goes over a named session's socket gives the same frames however it is cut. */
#include "servers/socket/frames.h"
#include "tests/fuzz/fuzz.h"

static void play(struct buffer *log, const char *data, size_t size, bool cut)
{
    struct peer peer;
    peer_init(&peer, -1, -1);
    for (size_t at = 0, piece; at < size && !peer.ended; at += piece) {
        piece = cut ? piece_size(data + at, size - at) : size;
        buffer_append(&peer.in, data + at, piece);
        for (struct socket_frame frame; peer_take(&peer, &frame); frame_free(&frame)) {
            REQUIRE(frame.body[frame.size] == '\0');
            buffer_printf(log, "<%s>", frame.type);
            buffer_append(log, frame.body, frame.size);
        }
    }
    buffer_printf(log, "%d", peer.ended);
    peer_close(&peer);
}

void fuzz(const char *data, size_t size)
{
    require_same_when_cut(play, data, size);
}

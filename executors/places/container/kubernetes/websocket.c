#include "executors/places/container/kubernetes/websocket.h"

#include <errno.h>
#include <sodium.h>
#include <string.h>
#include <sys/socket.h>

#define MAX_MESSAGE (64 * KIB)
#define MAX_CONTROL_SIZE 125
#define MASK_SIZE 4

enum {
    OPCODE_CONTINUATION = 0x0,
    OPCODE_BINARY = 0x2,
    OPCODE_CLOSE = 0x8,
    OPCODE_PING = 0x9,
    OPCODE_PONG = 0xA,
    OPCODE_BITS = 0xF,
    /* In the first byte: it is the last frame of its message. In the second: it is masked. */
    HIGH_BIT = 0x80,
    SIZE_IN_2_BYTES = 126,
    SIZE_IN_8_BYTES = 127,
};

struct websocket websocket_new(int fd)
{
    return (struct websocket){.fd = fd,
                              .outgoing = BUFFER(4 * MAX_MESSAGE),
                              .complaints = BUFFER(KIB),
                              .stream = -1,
                              .ping = BUFFER(KIB)};
}

void websocket_close(struct websocket *socket)
{
    /* Unlike close, shutdown works even if a fork of the caller holds a copy. */
    shutdown(socket->fd, SHUT_RDWR);
    close_descriptor(&socket->fd);
    buffer_free(&socket->outgoing);
    buffer_free(&socket->complaints);
    buffer_free(&socket->ping);
}

static void apply_mask(char *data, size_t size, const unsigned char *mask)
{
    uint32_t key, word;
    size_t at = 0;
    memcpy(&key, mask, sizeof key);
    for (; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, data + at, sizeof word);
        word ^= key;
        memcpy(data + at, &word, sizeof word);
    }
    for (; at < size; at++)
        data[at] = (char)(data[at] ^ mask[at % MASK_SIZE]);
}

/* The whole is less than MAX_MESSAGE, so that its size fits in two bytes. */
static void add_frame(struct buffer *out, unsigned char opcode, const char *data, size_t size)
{
    const char stream = STDIN_FILENO;
    size_t prefix = opcode == OPCODE_BINARY ? sizeof stream : 0, whole = prefix + size;
    bool is_short = whole < SIZE_IN_2_BYTES;
    unsigned char header[] = {HIGH_BIT | opcode, HIGH_BIT | (is_short ? whole : SIZE_IN_2_BYTES),
                              whole >> 8, whole};
    unsigned char mask[MASK_SIZE];
    randombytes_buf(mask, sizeof mask);
    buffer_append(out, header, is_short ? 2 : sizeof header);
    buffer_append(out, mask, sizeof mask);
    buffer_append(out, &stream, prefix);
    buffer_append(out, data, size);
    if (!out->failed)
        apply_mask(out->data + out->size - whole, whole, mask);
}

/* False, with errno, unless all has gone. */
static bool flush(struct websocket *socket)
{
    struct buffer *outgoing = &socket->outgoing;
    errno = ENOMEM;
    while (!outgoing->failed && outgoing->size) {
        ssize_t sent =
            send(socket->fd, outgoing->data, outgoing->size, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent < 0)
            return false;
        buffer_drop_front(outgoing, (size_t)sent);
    }
    return !outgoing->failed;
}

ssize_t websocket_send(struct websocket *socket, const char *data, size_t size)
{
    if (!flush(socket))
        return -1;
    if (!size)
        return 0;
    size = size < MAX_MESSAGE - 2 ? size : MAX_MESSAGE - 2;
    add_frame(&socket->outgoing, OPCODE_BINARY, data, size);
    return flush(socket) || errno == EAGAIN ? (ssize_t)size : -1;
}

/* True once the header is whole. */
static bool take_header_byte(struct websocket *socket, unsigned char byte)
{
    const unsigned char *header = socket->header;
    socket->header[socket->header_size++] = byte;
    size_t wanted = 2 + (header[1] == SIZE_IN_2_BYTES ? 2 : header[1] == SIZE_IN_8_BYTES ? 8 : 0);
    if (socket->header_size < wanted)
        return false;
    socket->header_size = 0;
    socket->remaining = wanted == 2 ? header[1] : 0;
    for (size_t i = 2; i < wanted; i++)
        socket->remaining = socket->remaining << 8 | header[i];
    int opcode = header[0] & OPCODE_BITS;
    if (opcode != OPCODE_CONTINUATION && opcode < OPCODE_CLOSE)
        socket->stream = -1;
    socket->has_ended = opcode == OPCODE_CLOSE || header[1] & HIGH_BIT ||
                        (opcode > OPCODE_CLOSE && socket->remaining > MAX_CONTROL_SIZE);
    return true;
}

/* Moves what is stdout's to `kept`, and returns its size. */
static size_t take_payload(struct websocket *socket, const char *data, size_t size, char *kept)
{
    int opcode = socket->header[0] & OPCODE_BITS;
    socket->remaining -= size;
    if (opcode == OPCODE_PING) {
        buffer_append(&socket->ping, data, size);
        if (!socket->remaining) {
            add_frame(&socket->outgoing, OPCODE_PONG, buffer_text(&socket->ping),
                      socket->ping.size);
            buffer_free(&socket->ping);
            flush(socket);
        }
    }
    if (opcode >= OPCODE_CLOSE || !size)
        return 0;
    if (socket->stream < 0) {
        socket->stream = (unsigned char)*data++;
        size--;
    }
    if (socket->stream != STDOUT_FILENO) {
        buffer_keep_tail(&socket->complaints, data, size);
        return 0;
    }
    memmove(kept, data, size);
    return size;
}

static size_t unwrap(struct websocket *socket, char *data, size_t size)
{
    size_t kept = 0;
    for (size_t at = 0; at < size && !socket->has_ended;) {
        if (!socket->remaining &&
            (!take_header_byte(socket, (unsigned char)data[at++]) || socket->has_ended))
            continue;
        size_t part = size - at < socket->remaining ? size - at : (size_t)socket->remaining;
        kept += take_payload(socket, data + at, part, data + kept);
        at += part;
    }
    return kept;
}

ssize_t websocket_receive(struct websocket *socket, char *data, size_t size)
{
    while (!socket->has_ended) {
        ssize_t got = recv(socket->fd, data, size, MSG_DONTWAIT);
        if (got <= 0)
            return got;
        size_t kept = unwrap(socket, data, (size_t)got);
        if (kept)
            return (ssize_t)kept;
    }
    return 0;
}

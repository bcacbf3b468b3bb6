/* The standard streams of a program in a Pod, over a WebSocket (RFC 6455) in which each message
 * begins with the number of its stream. Debian 12's libcurl has no WebSocket. */
#pragma once

#include "support/buffer.h"

#include <stdint.h>
#include <sys/types.h>

#define WEBSOCKET_PROTOCOL "v4.channel.k8s.io"

struct websocket {
    int fd;
    /* Frames that have not gone out. */
    struct buffer outgoing;
    /* The end of stderr, and of the cluster's word on how the program ended. */
    struct buffer complaints;

    /* The frame that is coming in. */
    unsigned char header[10];
    size_t header_size;
    uint64_t remaining;
    /* Of the message that it belongs to; -1 until its first byte. */
    int stream;
    struct buffer ping;
    bool has_ended;
};

/* Takes over a socket whose upgrade is done. */
struct websocket websocket_new(int fd);
void websocket_close(struct websocket *socket);
/* To stdin and from stdout, as in remote_link.h. */
ssize_t websocket_send(struct websocket *socket, const char *data, size_t size);
ssize_t websocket_receive(struct websocket *socket, char *data, size_t size);

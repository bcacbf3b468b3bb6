/* A socket that is joined to a channel of the stream. Nothing here blocks. */
#pragma once

#include "stream/packet.h"

struct relay {
    uint32_t channel;
    /* -1 while there is nothing to write to yet. */
    int fd;
    /* How much more it may send. */
    size_t credit;
    /* Bytes from the stream that the socket has not taken, and the count of those that it has,
     * for which no credit has gone back yet. */
    struct buffer unwritten;
    size_t consumed;
    bool other_end_closed;
    /* Whether the end of one direction leaves the other open; and which have ended so. */
    bool can_half_close;
    bool has_read_all, has_received_all, has_written_all;
};

struct relay relay_new(uint32_t channel, int fd);
/* Takes PACKET_DATA, PACKET_CREDIT or PACKET_END. False if the other end has broken the rules. */
bool relay_take(struct relay *relay, const struct packet *packet);
/* Moves a bounded amount each way, with packets to `outgoing`. False once it is over. */
bool relay_advance(struct relay *relay, bool is_readable, struct buffer *outgoing);
/* The epoll events that it waits for. With none, it must not be watched at all. */
uint32_t relay_events(const struct relay *relay);
/* Closes the socket, and tells the other end unless that has closed first. */
void relay_close(struct relay *relay, struct buffer *outgoing);

/* Counts `size` bytes of a channel as consumed, and gives credit back when that is worth a packet.
 */
void credit_return(size_t *consumed, size_t size, uint32_t channel, struct buffer *outgoing);

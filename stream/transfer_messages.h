/* A transfer is one piece of work on the far work directory: a put, a get, a listing, or a copy of
 * changes. There is one at a time, and each has a number, so that the late messages of one that was
 * given up are known as such. The library asks, without waiting, and answers come in order.
 *
 * Either end stops sending when it is TRANSFER_WINDOW ahead of its credit. Each packet counts
 * whole, but for TRANSFER_OPEN, TRANSFER_CLOSE and TRANSFER_CREDIT. */
#pragma once

#include "stream/packet.h"

/* Wide, for a long network. It delays no kill: neither end queues more than TRANSFER_BATCH ahead
 * of the stream. */
#define TRANSFER_WINDOW (4 * MIB)
#define TRANSFER_BATCH (192 * KIB)

enum transfer_message {
    /* The work directory. Ends any earlier transfer. */
    TRANSFER_OPEN,
    TRANSFER_CLOSE,
    /* A file's entry, and its content. Answered by an entry, with the version that it has there. */
    TRANSFER_PUT,
    /* Likewise for any entry, which takes the place of whatever has that path. */
    TRANSFER_COPY,
    /* A path. Answered by an entry and, if that is a file's, its content. */
    TRANSFER_GET,
    /* A path. Answered by the entries there and below, and TRANSFER_END. */
    TRANSFER_LIST,
    /* Answered likewise for all that has changed since the last scan; with a path, for all. */
    TRANSFER_SCAN,

    TRANSFER_ENTRIES,
    /* A file's content is any number of these, and TRANSFER_END. */
    TRANSFER_DATA,
    /* A number: an errno, or 0. */
    TRANSFER_END,
    /* A number: how many bytes have been consumed. */
    TRANSFER_CREDIT,

    /* As TRANSFER_LIST, with no limit and with what hidden folders hold. */
    TRANSFER_LIST_WHOLE,
};

#define TRANSFER_NUMBERS (1 << 23)

static inline struct packet transfer_packet(int number, enum transfer_message message,
                                            const void *payload, size_t size)
{
    return (struct packet){PACKET_TRANSFER, FILES_CHANNEL, number << 8 | (int)message,
                           (uint32_t)size, payload};
}

static inline int transfer_number_of(const struct packet *packet)
{
    return packet->value >> 8;
}

static inline enum transfer_message transfer_message_of(const struct packet *packet)
{
    return (enum transfer_message)(packet->value & 0xFF);
}

/* The number in TRANSFER_END or TRANSFER_CREDIT; -1 if there is none. */
static inline int64_t transfer_amount_of(const struct packet *packet)
{
    return packet->size == NUMBER_SIZE ? (int64_t)packet_number(packet->payload) : -1;
}

/* Counts a packet as consumed, and writes credit once enough is due. */
static inline void transfer_consume(size_t *consumed, const struct packet *packet,
                                    struct buffer *outgoing)
{
    *consumed += PACKET_HEADER_SIZE + packet->size;
    if (*consumed < TRANSFER_WINDOW / 16)
        return;
    AUTO_BUFFER amount = BUFFER(NUMBER_SIZE);
    packet_add_number(&amount, (uint32_t)*consumed);
    packet_write(outgoing, transfer_packet(transfer_number_of(packet), TRANSFER_CREDIT, amount.data,
                                           amount.size));
    *consumed = 0;
}

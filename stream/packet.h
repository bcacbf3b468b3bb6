/* Packets to bytes and back. */
#pragma once

#include "stream/protocol.h"

#define NUMBER_SIZE sizeof(uint32_t)
#define PACKET_HEADER_SIZE (4 * NUMBER_SIZE)

void packet_add_number(struct buffer *bytes, uint32_t number);
uint32_t packet_number(const char *bytes);
/* Appends the text with its NUL. */
void packet_add_text(struct buffer *bytes, const char *text);
/* The payload's next string after `previous`, or its first after NULL. NULL if there is none. */
const char *packet_next_text(const struct packet *packet, const char *previous);

void packet_write(struct buffer *bytes, struct packet packet);

enum packet_state {
    PACKET_WHOLE,
    PACKET_PARTIAL,
    PACKET_TOO_LARGE,
};

/* Reads the one at `*offset` and, if it is whole, moves past it. Its payload stays in `bytes`. */
enum packet_state packet_read(const struct buffer *bytes, size_t *offset, struct packet *packet);

#include "stream/packet.h"

#include <endian.h>
#include <string.h>

void packet_add_number(struct buffer *bytes, uint32_t number)
{
    uint32_t ordered = htobe32(number);
    buffer_append(bytes, &ordered, sizeof ordered);
}

uint32_t packet_number(const char *bytes)
{
    uint32_t ordered;
    memcpy(&ordered, bytes, sizeof ordered);
    return be32toh(ordered);
}

void packet_add_text(struct buffer *bytes, const char *text)
{
    buffer_append(bytes, text, strlen(text) + 1);
}

const char *packet_next_text(const struct packet *packet, const char *previous)
{
    size_t offset = previous ? (size_t)(previous - packet->payload) + strlen(previous) + 1 : 0;
    if (offset >= packet->size || !memchr(packet->payload + offset, '\0', packet->size - offset))
        return NULL;
    return packet->payload + offset;
}

void packet_write(struct buffer *bytes, struct packet packet)
{
    if (!buffer_reserve(bytes, PACKET_HEADER_SIZE + packet.size))
        return;
    packet_add_number(bytes, packet.type);
    packet_add_number(bytes, packet.channel);
    packet_add_number(bytes, (uint32_t)packet.value);
    packet_add_number(bytes, packet.size);
    buffer_append(bytes, packet.payload, packet.size);
}

enum packet_state packet_read(const struct buffer *bytes, size_t *offset, struct packet *packet)
{
    size_t left = bytes->size - *offset;
    if (left < PACKET_HEADER_SIZE)
        return PACKET_PARTIAL;
    const char *header = bytes->data + *offset;
    *packet = (struct packet){
        .type = (enum packet_type)packet_number(header),
        .channel = packet_number(header + NUMBER_SIZE),
        .value = (int32_t)packet_number(header + 2 * NUMBER_SIZE),
        .size = packet_number(header + 3 * NUMBER_SIZE),
        .payload = header + PACKET_HEADER_SIZE,
    };
    if (packet->size > PACKET_MAX_SIZE)
        return PACKET_TOO_LARGE;
    if (left - PACKET_HEADER_SIZE < packet->size)
        return PACKET_PARTIAL;
    *offset += PACKET_HEADER_SIZE + packet->size;
    return PACKET_WHOLE;
}

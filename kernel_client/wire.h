/* The frames of a Jupyter message: making, signing, verifying and parsing them. */
#pragma once

#include "kernel_client/stream_text.h"

#include <jansson.h>

#define WIRE_DELIMITER "<IDS|MSG>"
#define WIRE_SIGNATURE_SIZE 65
#define WIRE_ID_SIZE 64
/* The largest message of any kind, and the largest that is not printed text. */
#define WIRE_MAX_SIZE (256 * MIB)
#define WIRE_MAX_PARSED_SIZE (64 * MIB)

/* The frames after the delimiter, without any buffers. */
enum wire_frame {
    FRAME_SIGNATURE,
    FRAME_HEADER,
    FRAME_PARENT,
    FRAME_METADATA,
    FRAME_CONTENT,
    FRAME_COUNT,
};

struct frame {
    const char *data;
    size_t size;
};

struct message {
    char type[WIRE_ID_SIZE];
    /* Empty if it has none, or one too long to be ours. */
    char parent_id[WIRE_ID_SIZE];
    /* What its metadata has under "cellkeep", or NULL. */
    json_t *extension;
    /* NULL for a stream that `stream` reads straight from the frame, and for one too large. */
    json_t *content;
    struct stream_text stream;
    bool too_large;
};

/* Signs all but the signature's own frame. An empty key gives an empty signature. */
void wire_sign(const char *key, const struct frame *frames, char signature[WIRE_SIGNATURE_SIZE]);
/* JSON text. The arguments must need no escapes. */
char *wire_header(const char *session, const char *id, const char *type);
/* False for a message that is forged or malformed. It may point into `frames`. */
bool wire_parse(const char *key, const struct frame *frames, struct message *message);
void message_clear(struct message *message);

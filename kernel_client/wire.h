/* Verifying and parsing the frames of a message from a kernel. */
#pragma once

#include "kernel_client/stream_text.h"
#include "support/jupyter_frames.h"

#include <jansson.h>

#define WIRE_ID_SIZE 64
/* The largest message of any kind, and the largest that is not printed text. */
#define WIRE_MAX_SIZE (256 * MIB)
#define WIRE_MAX_PARSED_SIZE (64 * MIB)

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

/* False for a message that is forged or malformed. It may point into `frames`. */
bool wire_parse(const char *key, const struct frame *frames, struct message *message);
void message_clear(struct message *message);

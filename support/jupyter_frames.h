/* The frames of a Jupyter message, as a client and a kernel both make and sign them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define WIRE_DELIMITER "<IDS|MSG>"
#define WIRE_SIGNATURE_SIZE 65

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

/* Signs all but the signature's own frame. An empty key gives an empty signature. */
void wire_sign(const char *key, const struct frame *frames, char signature[WIRE_SIGNATURE_SIZE]);
bool wire_is_authentic(const char *key, const struct frame *frames);
/* JSON text. The arguments must need no escapes. */
char *wire_header(const char *session, const char *id, const char *type);

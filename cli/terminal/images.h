/* Pictures drawn in the terminal itself. */
#pragma once

#include "support/buffer.h"

#include <jansson.h>

enum image_protocol {
    IMAGES_OFF,
    IMAGES_KITTY,
    IMAGES_ITERM2,
};

/* What the environment says of the terminal; CELLKEEP_IMAGES overrides it. */
enum image_protocol images_detect(void);
/* Appends what draws the picture in a MIME bundle. False if it has none that can be drawn. */
bool images_draw(struct buffer *out, enum image_protocol protocol, const json_t *bundle);

/* A block's plots as image content. They come from its outputs, not from files that its code could
 * have replaced. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* A model's API refuses the whole conversation for an image that is too large, or is not one. */
#define MAX_IMAGES 10
#define MAX_IMAGE_SIZE 3750000
#define MAX_IMAGE_SIDE 8000

/* The MIME type that the first bytes show, or NULL. */
const char *images_type_of(const char *data, size_t size);
/* Whether it is an image with a side over MAX_IMAGE_SIDE. */
bool images_has_long_side(const char *data, size_t size);

struct image_counts {
    size_t reduced, left_out;
};

/* Appends to `content`. Where an image will not do, the kernel may have added a reduced copy. */
struct image_counts images_collect(const json_t *outputs, json_t *content);

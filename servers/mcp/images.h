/* A block's plots as image content. They come from its outputs, not from files that its code could
 * have replaced. */
#pragma once

#include <jansson.h>

/* A model's API refuses the whole conversation for an image that is too large, or is not one. */
#define MAX_IMAGES 10
#define MAX_IMAGE_SIZE 3750000

/* The MIME type that the first bytes show, or NULL. */
const char *images_type_of(const char *data, size_t size);
/* Appends to `content`, and returns how many images it left out. */
size_t images_collect(const json_t *outputs, json_t *content);

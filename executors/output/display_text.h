/* A display as a model reads it. */
#pragma once

#include "support/buffer.h"

#include <jansson.h>

/* Appends an nbformat output's `data` as plain text, with the paths at which it was saved. */
void display_describe(struct buffer *out, const json_t *display, const json_t *paths);

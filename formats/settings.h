/* The YAML in front matter, in chunks and in jupytext's header. */
#pragma once

#include "support/error.h"

#include <jansson.h>

/* Reads YAML that begins on `line`. Every scalar becomes a string, with "!expr " before one that
 * has a tag such as that. Text with no value gives an empty object. */
json_t *settings_read(const char *text, size_t size, size_t line, cellkeep_error **error);
/* The value at keys joined by dots, or NULL. */
json_t *settings_find(json_t *settings, const char *path);
/* The same for a scalar. */
const char *settings_text(json_t *settings, const char *path);
/* Whether a scalar, which may be NULL, is YAML's or R's word for that. */
bool settings_is_true(const char *value);
bool settings_is_false(const char *value);
/* Whether a list has this scalar. */
bool settings_has(const json_t *list, const char *value);

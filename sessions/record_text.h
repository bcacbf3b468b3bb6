/* A record as a saved session keeps it: a line of JSON for each entry (docs/internals/formats.md).
 */
#pragma once

#include "sessions/record.h"

#include <jansson.h>

/* `deeds` is what a person did that the agent has yet to hear, or NULL. Returns NULL if the record
 * cannot be read, or for lack of memory. */
char *record_to_text(const struct record *record, json_t *deeds);
/* The text is untrusted. A line that is no entry leaves the record incomplete. Returns its deeds,
 * or NULL. */
json_t *record_add_text(struct record *record, const char *text);

/* A record as a saved session keeps it: a line of JSON for each entry (docs/internals/formats.md).
 */
#pragma once

#include "sessions/record.h"

/* NULL if it cannot be read, or for lack of memory. */
char *record_to_text(const struct record *record);
/* The text is untrusted. A line that is no entry leaves the record incomplete. */
void record_add_text(struct record *record, const char *text);

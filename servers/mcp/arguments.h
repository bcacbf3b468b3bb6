/* Arguments as models and clients really send them. What has one meaning is taken. */
#pragma once

#include "support/error.h"
#include "support/json.h"

/* Whether a member that the tool does not have can be passed over without changing the call. */
bool arguments_can_ignore(const json_t *arguments, const char *name);
/* Replaces a string that spells a number, a boolean or null by that value. */
void arguments_unquote(json_t *arguments, const char *name);
/* Replaces an object or an array by its JSON, as a file would hold it. */
cellkeep_status arguments_write_as_text(json_t *arguments, const char *name,
                                        cellkeep_error **error);
/* The block that "code" and "language" give, without a Markdown fence around the whole. */
cellkeep_block *arguments_make_block(const json_t *arguments, cellkeep_error **error);

/* An owner's private folder in each that the server was given: DIR/OWNER. Those of its chats are
 * DIR/OWNER+chats/KEY, beside it, since code sees all that is below its own. */
#pragma once

#include "servers/http/settings.h"

#include <jansson.h>

/* Changes a copy of the server's options to the owner's. Other folders are temporary. */
cellkeep_status folders_fit_to_owner(const struct http_settings *settings,
                                     cellkeep_options *options, const char *owner,
                                     cellkeep_error **error);
/* The paths at which the owner's files and output last, given the server's options; or NULL. */
json_t *folders_list_lasting(const cellkeep_options *options, const char *owner);
/* Whether the options name any folder that lasts. */
bool folders_are_given(const cellkeep_options *options);
/* Changes a copy of an owner's options to those of one of its chats. */
cellkeep_status folders_fit_to_chat(cellkeep_options *options, const char *key,
                                    cellkeep_error **error);

/* Where `mcp` runs a model's code when it is given no place: in a sandbox, on the current folder.
 */
#pragma once

#include "cli/arguments.h"
#include "support/error.h"

/* Turns the sandbox on in the options, unless they have a place or the host is asked for. */
cellkeep_status mcp_place_choose(const struct arguments *arguments, bool *is_default,
                                 cellkeep_error **error);
/* For that default: fails if no sandbox can start. Where the options name no work directory, it
 * chooses one, and says which in `*note`, to free. */
cellkeep_status mcp_place_try(cellkeep_options *options, char **note, cellkeep_error **error);

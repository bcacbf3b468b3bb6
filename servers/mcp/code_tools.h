/* What a model is told of the tools that its code can call. */
#pragma once

#include "support/error.h"

/* Blocks, to ask the servers of --tools. Without any tool, `*text` stays NULL. */
cellkeep_status code_tools_describe(const cellkeep_options *options, char **text,
                                    cellkeep_error **error);

/* Between cellkeep's values (docs/internals/formats.md) and MCP's plain JSON. */
#pragma once

#include "support/error.h"

#include <jansson.h>

/* A call's arguments, under MCP's names; `parameters` is as in signatures.h. An error names a type
 * that JSON has nothing for. */
json_t *conversion_of_arguments(json_t *arguments, const json_t *parameters,
                                cellkeep_error **error);
/* The value that code gets for the result of tools/call. An error has the tool's own words. */
char *conversion_of_result(const json_t *result, bool is_wrapped, cellkeep_error **error);

/* A tool of MCP's, as a function of Python's. */
#pragma once

#include <jansson.h>

/* The nearest identifier of at most `longest` bytes that is no key of `taken`. It is then made
 * one, whose value is `name`. Lent by `taken`; NULL when out of memory. */
const char *signatures_take_name(json_t *taken, const char *name, size_t longest);
/* From an entry of tools/list. Has "signature"; "doc"; "parameters", which gives MCP's name for
 * each of Python's; and "is_wrapped", for a tool whose value comes as the member "result". */
json_t *signatures_describe(const json_t *tool);

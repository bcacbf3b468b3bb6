/* What may name a tool. Options hold the tools themselves. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MAX_TOOLS 1024
/* With its NUL. It also bounds the name of a tool's exception. */
#define TOOL_NAME_SIZE 128

/* Writes the nearest name that Python reads as it is written, though it may be a keyword. `out` has
 * room for `longest` bytes and a NUL. */
void tools_spell_identifier(char *out, size_t longest, const char *name);
/* As Python would spell it, and not one of its keywords. */
bool tools_is_identifier(const char *word);

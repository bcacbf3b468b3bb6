/* What may name a tool. Options hold the tools themselves. */
#pragma once

#include <stdbool.h>

#define MAX_TOOLS 1024
#define TOOL_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"
/* With its NUL. It also bounds the name of a tool's exception. */
#define TOOL_NAME_SIZE 128

/* In ASCII, and not one of Python's keywords. */
bool tools_is_identifier(const char *word);

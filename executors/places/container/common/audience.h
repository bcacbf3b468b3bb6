/* Whoever hears the lines for the user about slow work. */
#pragma once

#include "support/error.h"

struct audience {
    /* May be NULL. */
    void (*hear)(void *data, const char *line);
    void *data;
};

PRINTF(2) void audience_tell(const struct audience *audience, const char *format, ...);

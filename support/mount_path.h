#pragma once

#include <stdlib.h>
#include <string.h>

/* In place: mountinfo has a backslash and three octal digits for a space and the like. */
static inline void mount_path_unescape(char *path)
{
    char *out = path;
    for (const char *in = path; *in; in++, out++) {
        *out = *in;
        if (*in == '\\' && strnlen(in, 4) == 4) {
            *out = (char)strtol((char[]){in[1], in[2], in[3], '\0'}, NULL, 8);
            in += 3;
        }
    }
    *out = '\0';
}

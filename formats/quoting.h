/* Following code's strings from line to line: a fence or a cell marker inside one is only text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct quoting {
    bool is_python, is_shell;
    /* What will end the triple-quoted string or here-document that is open, or NULL. */
    const char *closer;
    size_t closer_size;
};

/* Code with no language is taken for Python. In other languages no string is ever open. */
struct quoting quoting_begin(const char *language);
/* Reads up to the end of the line. The text must outlive `quoting`. */
void quoting_follow(struct quoting *quoting, const char *line);

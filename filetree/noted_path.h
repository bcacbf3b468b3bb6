/* A path with a number, to keep in a queue or in one of libc's search trees. */
#pragma once

#include "support/buffer.h"

#include <search.h>
#include <stdint.h>

struct noted_path {
    struct noted_path *next;
    int64_t number;
    char path[];
};

/* Its path is the three texts, joined. NULL when out of memory. */
struct noted_path *note_path(int64_t number, const char *folder, const char *name, const char *end);
int noted_by_path(const void *left, const void *right);
int noted_by_number(const void *left, const void *right);

struct noted_path *noted_find(const struct noted_path *like, void *const *tree,
                              comparison_fn_t order);
/* Takes over `noted`, which may be NULL. False if it was not added. */
bool noted_add(void **tree, struct noted_path *noted, comparison_fn_t order);
struct noted_path *noted_with_number(void *const *tree, int64_t number);
/* False if there was none. */
bool noted_forget_number(void **tree, int64_t number);
/* Appends the first `most` paths, each with its NUL. False if there are more. */
bool noted_list(const void *tree, size_t most, struct buffer *paths);

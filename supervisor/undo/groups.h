/* Paths that are of use only if all are of one moment: those of a repository, or of a database. */
#pragma once

#include <stddef.h>

/* The size of the start of `path` that names a repository's folder, such as "a/.git", or 0. */
size_t repository_size(const char *path);
/* Visits `path` and each path that could be another file of the same database. */
void database_visit(const char *path, void (*visit)(const char *path, void *data), void *data);

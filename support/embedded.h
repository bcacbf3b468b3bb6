/* Files that the build puts inside the library, so that an installation has nothing to find. */
#pragma once

#include <stddef.h>

struct embedded_file {
    /* The file's name with its folder, such as "images/data.Dockerfile". In a Python package, its
     * path from the package's top folder on. */
    const char *name;
    /* Followed by a NUL. */
    const char *data;
    const char *end;
};

/* Ends with a NULL name. */
extern const struct embedded_file embedded_files[];

/* The name must be one of the build's. */
const struct embedded_file *embedded_find(const char *name);

static inline size_t embedded_size(const struct embedded_file *file)
{
    return (size_t)(file->end - file->data);
}

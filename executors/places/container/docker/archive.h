/* The small tar archives that the engine takes. libarchive is loaded for the first. */
#pragma once

#include "support/buffer.h"
#include "support/error.h"

#include <sys/types.h>

struct archive_member {
    /* One that ends with a slash is a folder. */
    const char *name;
    mode_t mode;
    uid_t owner;
    const char *data;
    size_t size;
};

cellkeep_status archive_make(struct buffer *archive, const struct archive_member *members,
                             size_t count, cellkeep_error **error);

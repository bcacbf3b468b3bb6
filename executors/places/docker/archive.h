/* The small tar archives that the engine takes. Names are cellkeep's own, and short. */
#pragma once

#include "support/buffer.h"

#include <sys/types.h>

/* A name that ends with a slash is a folder. */
void archive_add(struct buffer *archive, const char *name, mode_t mode, uid_t owner,
                 const char *data, size_t size);
void archive_end(struct buffer *archive);

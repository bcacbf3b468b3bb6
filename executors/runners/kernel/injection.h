/* Bringing the packages of kernel/injected/ to a kernel, which has no files of them. */
#pragma once

#include "support/buffer.h"

#include <jansson.h>
#include <sys/uio.h>

/* Sets the source of each file that a package needs, by its path, in `sources`. */
void injection_collect(json_t *sources, const char *package);
/* Appends a line after which that package can be imported. Nothing is compiled before then. */
void injection_add_offer(struct buffer *code, const char *package);
/* The same, and the line then calls one of the package's functions, with bytes as arguments. */
void injection_add_call(struct buffer *code, const char *package, const char *function,
                        const struct iovec *arguments, size_t count);

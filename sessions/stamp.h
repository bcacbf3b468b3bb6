/* The mark by which the store knows its own files from a user's, which may have any name. It is a
 * frame at the file's end that zstd skips. It names the session, so a copy under another name is
 * the user's. */
#pragma once

#include <stdbool.h>

/* A file that cannot be stamped stays as it was. False, with errno, if not even that is sure. */
bool stamp_add(const char *path, const char *stem);
bool stamp_is_on(const char *path, const char *stem);

/* The mounts over the user's files in a running place. Paths are the host's. */
#pragma once

#include "filetree/rules/file_rules.h"

/* Joins the mount namespace of `pid`, where the work directory `outer` is called `inner`. Both are
 * lent. False if that is not allowed, and then no mount can be made. */
bool covers_open(pid_t pid, const char *outer, const char *inner);
/* Where the place cannot even be looked into, only the files that this is told of count as covered.
 */
void covers_assume(const char *path);
/* Whether code is kept from changing what is at the path. */
bool covers_protect(const char *path);
/* False if code has more than that access, and it cannot be helped. */
bool covers_apply(const char *path, enum access access);

/* Bubblewrap mounts by name, some time after the names were looked at. Code in another sandbox on
 * the same folder may have put a link there meanwhile, so the result is checked before any use. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <sys/types.h>

/* Notes in an object that the file now at `source` is to be mounted at `path`. */
bool identities_note(json_t *identities, const char *source, const char *path);
/* The first path at which the process sees something else, or NULL. */
const char *identities_find_changed(json_t *identities, pid_t pid);

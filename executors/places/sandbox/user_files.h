/* What the rules (filetree/rules/file_rules.h) and a sandbox's layout need of each other. */
#pragma once

#include "executors/places/sandbox/layout.h"

/* Once all that is shown is in `mounts`, adds what is to be hidden or read-only from the start, and
 * gives the rules the trees that only a sandbox has. `writable` lists the folders that code is
 * given to change. */
cellkeep_status user_files_protect(struct mounts *mounts, struct file_rules *rules,
                                   const json_t *writable, const struct programs *programs,
                                   cellkeep_error **error);

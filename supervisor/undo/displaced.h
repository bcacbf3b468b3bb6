/* What an undo takes out of the work directory. */
#pragma once

#include "supervisor/undo/disk.h"

/* Gives a file or a link the same path below `kept_dir`, which is made if need be. A file that
 * `is_to_go` from the work directory may be given a further name in place of a copy. Nothing there
 * is replaced: a later version gets ".later-N". Returns an errno. */
int displaced_keep(const char *kept_dir, const char *path, const struct spot *spot, bool is_to_go);

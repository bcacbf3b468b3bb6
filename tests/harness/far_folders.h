/* A test and its running block signal to each other with empty files in the work directory. Where
 * that is not shared, nothing is copied until the block has ended. So the harness carries those
 * signals itself, through /proc/PID/cwd of the test's processes in other mount namespaces, where
 * that has "/work" in its path. That reaches into any place on this machine. `path` is absolute,
 * and these ignore one that is not below the scratch folder's "work". */
#pragma once

#include <stdbool.h>

/* Unlike the rest, this is safe on any thread. `name` is relative to the work directory. */
bool far_exists(const char *name);
void far_remove(const char *name);
/* Makes an empty file here, if there is one at a far end. */
void far_fetch_signal(const char *path);
/* Makes an empty file at each far end. */
void far_send_signal(const char *path);
/* Until the test ends, a folder that is made in this one at any far end appears at the others. */
void far_share_folder(const char *path);

/* A control group (version 2) for a sandbox, where the caller has been given a part of the tree. It
 * stops what grows faster than the watcher looks, and counts what Linux itself holds for code. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Moves the process to a new group with that limit, and returns its path. NULL if there is none. */
char *control_group_make(pid_t pid, int64_t limit);
/* How many of its processes Linux has killed. Both of these take NULL. */
int64_t control_group_kills(const char *group);
/* Frees the path too. */
void control_group_remove(char *group);
/* Moves that process there, and all that descend from it. */
void control_group_gather(char *group, pid_t pid);

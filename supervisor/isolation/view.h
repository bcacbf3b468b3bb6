/* What the fork sees of the files: its source's mounts, read-only, with its own on top. */
#pragma once

#include "supervisor/isolation/plan.h"

/* These two give a mount that is attached nowhere: of one of the fork's own folders, and of what is
 * at a path with all the mounts below it. */
int view_take_own(const char *path);
int view_take_whole(const char *path);

/* In the source's mount namespace. What the protector hides there later, in a folder that the fork
 * can read too, is then hidden in the fork. */
void view_follow_source(const struct plan *plan);
/* In the fork's mount namespace, which is a copy of its source's. */
void view_lay_out(struct plan *plan);
/* For the first process of the fork. `hosts` is the host's /proc, from view_take_whole. */
void view_mount_proc(int hosts, bool is_root);

/* A copy of the work directory, for a fork. */
#pragma once

/* Fills the empty folder `to`. The first failure ends it, and is reported. */
void clone_work_dir(int root, const char *work_dir, const char *to);

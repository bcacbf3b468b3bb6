/* Takes the work directory back to a mark. */
#pragma once

#include "filetree/rules/file_rules.h"
#include "supervisor/undo/plan.h"

/* The plan lacks only its steps. Returns an errno if nothing was done. */
int rewind_to(const char *label, struct plan plan);
/* Likewise for a copy of the work directory, which itself is at `root` and stays as it is. The
 * copy gets nothing that the rules hide. */
int rewind_copy_to(const char *label, int root, const char *work_dir,
                   const struct file_rules *rules, struct plan copy);

/* The fork's own folders, in its private folder on the host. */
#pragma once

#include "supervisor/isolation/plan.h"

/* Gives each part that is not PART_KEPT its tree. The process must be in a mount namespace of its
 * own that shows the host's files. Returns the work directory if it is in an overlay, else -1. */
int layers_make(struct plan *plan);

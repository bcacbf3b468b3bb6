/* Takes the work directory back to a mark. */
#pragma once

#include "supervisor/undo/plan.h"

/* The plan lacks only its steps. Returns an errno if nothing was done. */
int rewind_to(const char *label, struct plan plan);

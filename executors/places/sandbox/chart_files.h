/* The user's fonts and matplotlib settings, so that a chart looks as it does on the host. */
#pragma once

#include "executors/places/sandbox/layout.h"
#include "filetree/rules/file_rules.h"

/* Shows those that exist and are not hidden, read-only. The layout must have its home. */
void chart_files_add(struct layout *layout, const struct file_rules *rules);

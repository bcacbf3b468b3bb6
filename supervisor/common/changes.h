/* Which files of the work directory a block created or modified. With inotify, the cost follows
 * the changes and not the size of the directory. No link is followed or reported. */
#pragma once

#include "support/cleanup.h"

#include <jansson.h>
#include <stdint.h>

/* Every file that a command executor makes for a block's code begins with this. */
#define CODE_FILE_PREFIX "tmp_code_"

/* NULL when out of memory. */
struct changes *changes_new(const char *work_dir);
void changes_free(struct changes *changes);
DEFINE_CLEANUP(changes)

void changes_begin(struct changes *changes);
/* Makes the next changes_finish give up by then, on the monotonic clock, if that is sooner. */
void changes_hurry(struct changes *changes, int64_t by);
/* Sets "changed_files" and "changed_files_complete". */
void changes_finish(struct changes *changes, json_t *result);

/* A temporary work directory, whose files must not go in silence. */
#pragma once

#include "cellkeep.h"
#include "support/buffer.h"

/* The remedy, for the end of a message. */
#define KEEPS_FILES "--work-dir DIR keeps files"

/* Whether an executor with these options removes its work directory when it stops. */
bool work_dir_is_temporary(const cellkeep_options *options);
/* Appends a clause that names what the open `folder` holds, as about to be discarded. Nothing, if
 * it holds only hidden folders and `__pycache__`. */
void work_dir_tell_discarded(struct buffer *out, int folder);

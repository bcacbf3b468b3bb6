/* The JSON that answers a save or a resume, with its "note". */
#pragma once

#include "executors/saving/saved_file.h"

/* `answer` is the kernel's, and untrusted; or NULL. Both return NULL when out of memory. */
json_t *report_of_save(const struct saved_file *file, const json_t *answer, bool was_lost);
json_t *report_of_resume(const struct saved_file *file, const json_t *answer);

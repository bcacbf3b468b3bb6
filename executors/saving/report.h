/* The JSON that answers a save or a resume, with its "note". */
#pragma once

#include "executors/saving/saved_file.h"

/* The kernel's answer at each stage. They are untrusted, and NULL for a stage that was left out. */
struct kernel_answers {
    json_t *packages, *variables, *image;
    /* The labels of the named checkpoints that a save leaves behind. */
    json_t *checkpoints;
};

/* Both return NULL when out of memory. `has_been_in_image` is as in the executor. */
json_t *report_of_save(const struct saved_file *file, const struct kernel_answers *answers,
                       bool was_lost, bool has_been_in_image);
/* `work_dir` is the present one, as code sees it. */
json_t *report_of_resume(const struct saved_file *file, const struct kernel_answers *answers,
                         const char *work_dir);

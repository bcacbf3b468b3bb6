/* The engine's stream of progress, as it pulls or builds. */
#pragma once

#include "executors/places/container/common/audience.h"
#include "support/buffer.h"
#include "support/error.h"

#include <stdint.h>

struct image_progress {
    const struct audience *audience;
    /* What the stream is for, to complete "cannot ...". */
    const char *purpose;
    int64_t told_at;
    /* The JSON object that is not whole yet. */
    struct buffer object;
    /* A build's output: the line that is not whole yet, and the end of it all. */
    struct buffer line;
    struct buffer log;
};

struct image_progress image_progress_new(const struct audience *audience, const char *purpose);
/* Takes JSON objects, one a line, cut anywhere. Fails at one that tells of a failure. */
cellkeep_status image_progress_read(struct image_progress *progress, const char *data, size_t size,
                                    cellkeep_error **error);
void image_progress_free(struct image_progress *progress);

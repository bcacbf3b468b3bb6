/* An isolated fork where no namespaces can be had: the session is saved, and resumed in a new
 * place. These are steps of the fork's operation. */
#pragma once

#include "executors/core/operations/stages.h"
#include "executors/model/fork_options.h"

struct image_fork {
    /* Until the session has been saved. */
    struct saving *saving;
    char *path;
    bool had_been_in_image;
};

/* Refuses where the two places would have something in common that code can change or reach. */
cellkeep_status image_fork_check(const cellkeep_executor *source,
                                 const cellkeep_fork_options *options, cellkeep_error **error);
/* Call in each round, until it has ended. */
enum readiness image_fork_save(cellkeep_executor *source, struct image_fork *image, bool now);
cellkeep_status image_fork_begin_start(cellkeep_executor *fork, const struct image_fork *image,
                                       const cellkeep_fork_options *options,
                                       cellkeep_error **error);
/* Once the fork has started. Gives the operation its answer. */
enum readiness image_fork_conclude(cellkeep_executor *source, cellkeep_executor *fork);
void image_fork_clear(struct image_fork *image);

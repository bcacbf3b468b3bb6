/* All that decides where a connection may go, and how it gets there. It is read once for a place,
 * and never changes. */
#pragma once

#include "executors/gateway/callers_proxy.h"
#include "executors/gateway/index.h"
#include "support/buffer.h"

struct policy {
    struct rules rules;
    struct callers_proxy proxy;
    /* As PEM. */
    struct buffer authorities;
    struct index index;
    bool allows_index;
};

/* Refuses a list that cannot be right, without reading anything. */
cellkeep_status policy_check(const cellkeep_options *options, cellkeep_error **error);
/* `work_dir` is as for index_read. It must be freed even after a failure. */
/* `given` has the variables that code gets from the caller. */
cellkeep_status policy_read(struct policy *policy, const cellkeep_options *options,
                            const json_t *given, const char *work_dir, cellkeep_error **error);
void policy_free(struct policy *policy);

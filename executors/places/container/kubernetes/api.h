/* Calls to a cluster's API, through its proxy. They block. */
#pragma once

#include "executors/places/container/kubernetes/cluster.h"

/* Paths, each to be given a namespace. */
#define JOBS "/apis/batch/v1/namespaces/%s/jobs"
#define PODS "/api/v1/namespaces/%s/pods"
#define EVENTS "/api/v1/namespaces/%s/events"

/* Long enough for a credential plugin. */
#define API_PATIENCE (30 * SECOND)

struct api_call {
    const char *method;
    /* What it is for, to complete "cannot ...". */
    const char *purpose;
    const json_t *body;
    /* Zero for API_PATIENCE. */
    int64_t patience;
    /* Ends the call early once it is set. May be NULL. */
    const atomic_bool *abandoned;
    /* For a watch, which ends with the first change, or after this long with no answer. */
    int64_t watch_time;

    /* 0 if no answer came. */
    long status;
    int64_t retry_after;
    json_t *answer;
};

/* What goes into `path` must need no escaping. An HTTP error is a failure, with its message. */
PRINTF(4)
cellkeep_status api_call(struct cluster *cluster, struct api_call *call, cellkeep_error **error,
                         const char *path, ...);
void api_call_clear(struct api_call *call);
#define AUTO_CALL CLEANUP(api_call_clear) struct api_call

/* If an answer says to try again, and there is time before `deadline`, waits for as long as it
 * asks. `seconds` is its Retry-After, or 0. `abandoned` may be NULL. */
bool api_await_retry(long status, int64_t seconds, int64_t deadline, const atomic_bool *abandoned);
/* Fails with what an answer of that status and body means. */
cellkeep_status api_explain(struct cluster *cluster, const char *purpose, long status,
                            const char *body, cellkeep_error **error);
/* The member at a path such as "status.phase", or NULL. */
json_t *api_field(const json_t *object, const char *path);
/* The same for a string, or "". */
const char *api_text(const json_t *object, const char *path);
/* The first of an array's objects whose `key` is `value`, or NULL. */
json_t *api_find(const json_t *array, const char *key, const char *value);

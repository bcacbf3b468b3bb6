/* From options and a template to the description of a Job with one Pod. */
#pragma once

#include "support/error.h"

#include <jansson.h>

#define CONTAINER_NAME "cellkeep"
#define MANAGER_LABEL "app.kubernetes.io/managed-by"
/* On each Pod: its Job's name. */
#define JOB_LABEL "org.cellkeep.job"
/* On each Pod: which of the NetworkPolicies apply to it. */
#define NETWORK_LABEL "org.cellkeep.network"
#define NETWORK_OPEN "open"
#define NETWORK_CLOSED "closed"
#define NETWORK_CHECKING "checking"
#define HOW_TO_OPEN "give --network open if code may have the network"
#define WAIT_ANNOTATION "org.cellkeep.wait-for-node"

/* Seconds for which a Pod waits for its supervisor: to arrive, or to run again once stopped. */
#define HOLD_SECONDS "60"
/* Seconds after which the cluster ends a Job that no client has taken up. */
#define UNCLAIMED_SECONDS 1800

/* The supervisor's processor type, as Kubernetes and as uname call it. */
#if defined(__x86_64__)
#define NODE_ARCHITECTURE "amd64"
#define NODE_MACHINE "x86_64"
#elif defined(__aarch64__)
#define NODE_ARCHITECTURE "arm64"
#define NODE_MACHINE "aarch64"
#elif defined(__powerpc64__)
#define NODE_ARCHITECTURE "ppc64le"
#define NODE_MACHINE "ppc64le"
#elif defined(__s390x__)
#define NODE_ARCHITECTURE "s390x"
#define NODE_MACHINE "s390x"
#else
#define NODE_ARCHITECTURE "unknown"
#define NODE_MACHINE "unknown"
#endif
#define OTHER_PROCESSOR "this build of cellkeep carries a supervisor for " NODE_MACHINE " alone"

struct manifest {
    /* The Pod's "metadata" and "spec", and within that the code's container. */
    json_t *pod;
    json_t *container;
    /* Zero if there is none, or it is the template's. */
    long long memory_limit;
    bool has_work_dir_mounted;
    bool waits_for_node;
};

/* Refuses options that cannot be right, without asking the cluster. */
cellkeep_status manifest_check_options(const cellkeep_options *options, cellkeep_error **error);
/* Takes over the template, which may be NULL. `pod` is to be freed whatever this returns. */
cellkeep_status manifest_make(struct manifest *manifest, const cellkeep_options *options,
                              json_t *template, cellkeep_error **error);
cellkeep_status manifest_set_network(struct manifest *manifest, const char *network,
                                     cellkeep_error **error);
/* A small Pod that is admitted wherever `model` is, and prefers the node that has its image. */
cellkeep_status manifest_make_listener(struct manifest *manifest, const struct manifest *model,
                                       const char *node, cellkeep_error **error);
/* The command that runs one of the embedded scripts. The second argument may be NULL. */
json_t *manifest_command(const char *python, const char *script, const char *first,
                         const char *second);
/* NULL when out of memory. */
json_t *manifest_job(const struct manifest *manifest, const char *name, const char *client,
                     json_t *command);

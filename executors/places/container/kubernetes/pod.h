/* Making a Pod, and removing it. These calls block.
 *
 * Each Pod belongs to a Job. A bare Pod that has ended would stay in the cluster for good, but a
 * finished Job is removed with its Pod, even if the client never returns. */
#pragma once

#include "executors/places/container/common/audience.h"
#include "executors/places/container/kubernetes/cluster.h"
#include "executors/places/container/kubernetes/manifest.h"

struct pod {
    /* The caller sets these. */
    struct audience audience;
    /* The Pod before it may still take up a node's room, or a quota. */
    bool is_replacement;
    const atomic_bool *abandoned;

    /* It waits for a pull or a new node, to which the start's deadline does not apply. */
    atomic_bool is_preparing;
    struct cluster *cluster;
    struct manifest manifest;
    /* Empty while there is none. */
    char job[32];
    char name[64];
    /* Once it runs. */
    char node[256];
    char address[64];
    /* The interpreter that its main process runs in. */
    char *python;
};

/* Finds the cluster and makes the manifest. */
cellkeep_status pod_describe(struct pod *pod, const cellkeep_options *options,
                             cellkeep_error **error);
/* Returns once its container runs. */
cellkeep_status pod_start(struct pod *pod, const cellkeep_options *options, cellkeep_error **error);
/* The same for one with another main process, in an image whose Python is known. */
cellkeep_status pod_start_with(struct pod *pod, const char *python, json_t *command,
                               cellkeep_error **error);
/* Changes the NETWORK_LABEL of one that runs. */
cellkeep_status pod_set_network(struct pod *pod, const char *network, cellkeep_error **error);
/* Lifts the deadline of a Job that no client has taken up. */
cellkeep_status pod_claim(struct pod *pod, cellkeep_error **error);
/* Waits a moment for the cluster to say why it has ended, in a phrase that follows "the Pod". */
bool pod_explain_end(struct pod *pod, struct buffer *phrase);
/* Removes whatever was made, and frees what the struct holds. */
void pod_remove(struct pod *pod);

#include "executors/places/container/kubernetes/isolation.h"

#include "executors/places/container/common/defaults.h"
#include "executors/places/container/kubernetes/api.h"
#include "executors/places/container/kubernetes/exec.h"
#include "executors/places/container/kubernetes/policies.h"
#include "support/handles.h"
#include "support/lock.h"
#include "support/text.h"

#define PROBE "kubernetes/probe.py"
#define LOOK_FOR_TURN_EVERY_US 20000
#define CANNOT_TELL "cannot tell whether the cluster keeps the Pod off the network: "

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* The uids of the policies that this process has seen enforced, each followed by a space. */
static struct buffer proven = {.ceiling = MIB};

static bool is_proven(const char *uid)
{
    LOCK_SCOPE(&lock);
    return *uid && text_among(uid, buffer_text(&proven));
}

static void note_proven(const char *uid)
{
    LOCK_SCOPE(&lock);
    buffer_printf(&proven, "%s ", uid);
}

/* Fails with `otherwise` unless the Pod comes to "reach", or to "miss", the listener. */
static cellkeep_status expect(struct pod *pod, const char *aim, const struct pod *listener,
                              const char *otherwise, cellkeep_error **error)
{
    json_auto_t *command = manifest_command(pod->python, PROBE, aim, listener->address);
    AUTO_BUFFER answer = BUFFER(KIB);
    TRY(exec_ask(pod, command, &answer, error));
    return text_equals(buffer_text(&answer), "yes")
               ? CELLKEEP_OK
               : fail(error, CELLKEEP_UNAVAILABLE, "%s, or " HOW_TO_OPEN, otherwise);
}

static cellkeep_status start_listener(struct pod *listener, const struct pod *pod,
                                      cellkeep_error **error)
{
    json_auto_t *command = manifest_command(pod->python, PROBE, "listen", NULL);
    AUTO(cellkeep_error) *failure = NULL;
    TRY(manifest_make_listener(&listener->manifest, &pod->manifest, pod->node, error));
    if (pod_start_with(listener, pod->python, command, &failure) == CELLKEEP_OK)
        return CELLKEEP_OK;
    return fail(error, CELLKEEP_UNAVAILABLE,
                CANNOT_TELL "that takes a second, small Pod for a moment, and %s",
                cellkeep_error_message(failure));
}

static cellkeep_status close_and_prove(struct pod *pod, cellkeep_error **error)
{
    CLEANUP(pod_remove)
    struct pod listener = {.abandoned = pod->abandoned, .cluster = cluster_share(pod->cluster)};
    TRY(start_listener(&listener, pod, error));
    TRY(expect(pod, "reach", &listener,
               CANNOT_TELL "it does not reach cellkeep's listener even where the policies allow "
                           "that; let Pods in this namespace reach each other",
               error));
    TRY(pod_set_network(pod, NETWORK_CLOSED, error));
    TRY(expect(pod, "miss", &listener,
               "the cluster does not enforce NetworkPolicies, so code in the Pod would have the "
               "network; use a network plugin that enforces them",
               error));
    return expect(&listener, "reach", &listener,
                  CANNOT_TELL "cellkeep's listener stopped answering; try again", error);
}

/* Of Pods that start together, one makes the proof for all. */
static cellkeep_status close_in_turn(struct pod *pod, const char *uid, cellkeep_error **error)
{
    while (atomic_exchange(&pod->cluster->is_checking_network, true)) {
        if (*pod->abandoned)
            return fail(error, CELLKEEP_UNAVAILABLE, "the start was given up");
        usleep(LOOK_FOR_TURN_EVERY_US);
    }
    bool was_proven = is_proven(uid);
    cellkeep_status status =
        was_proven ? pod_set_network(pod, NETWORK_CLOSED, error) : close_and_prove(pod, error);
    if (status == CELLKEEP_OK && !was_proven)
        note_proven(uid);
    pod->cluster->is_checking_network = false;
    return status;
}

cellkeep_status isolation_start_pod(struct pod *pod, const cellkeep_options *options,
                                    cellkeep_error **error)
{
    if (!container_is_offline(options))
        return pod_start(pod, options, error);
    if (json_is_true(api_field(pod->manifest.pod, "spec.hostNetwork")))
        return fail(error, CELLKEEP_INVALID,
                    "no policy closes a Pod with hostNetwork; take that out of the template, "
                    "or " HOW_TO_OPEN);
    AUTO_FREE char *uid = NULL;
    TRY(policies_arrange(pod, &uid, error));
    if (is_proven(uid))
        return pod_start(pod, options, error);
    TRY(manifest_set_network(&pod->manifest, NETWORK_CHECKING, error));
    TRY(pod_start(pod, options, error));
    return close_in_turn(pod, uid, error);
}

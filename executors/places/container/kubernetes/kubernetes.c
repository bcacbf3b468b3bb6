/* A Pod as a place. A thread goes through the cluster's blocking calls while it opens; after that
 * there is only the link, which the carrier's thread closes. */
#include "executors/places/container/kubernetes/kubernetes.h"

#include "executors/places/container/common/defaults.h"
#include "executors/places/container/common/progress_queue.h"
#include "executors/places/container/kubernetes/api.h"
#include "executors/places/container/kubernetes/exec.h"
#include "executors/places/container/kubernetes/isolation.h"
#include "executors/places/environment.h"
#include "support/json.h"

#include <errno.h>

struct pod_link {
    struct remote_link base;
    /* The place, and the carrier once it has the link. */
    atomic_uint holders;
    struct websocket socket;
    struct pod pod;

    /* For the opening. */
    const cellkeep_options *options;
    struct task task;
    atomic_bool abandoned;
    json_t *env;
    cellkeep_error *error;
    bool is_handed_over;
    struct progress_queue progress;

    /* Why the Pod ended, once `is_explained`. */
    struct buffer loss;
    atomic_bool is_explained;
};

static void let_go(struct pod_link *link)
{
    if (--link->holders > 0)
        return;
    json_decref(link->env);
    progress_queue_free(&link->progress);
    cellkeep_error_free(link->error);
    buffer_free(&link->loss);
    free(link);
}

/* The end of the link is held back until the cluster has said why, which may take seconds. */
static ssize_t explain_if_ended(struct pod_link *link, ssize_t moved, bool has_ended)
{
    if (!has_ended && (moved >= 0 || errno == EAGAIN || errno == EINTR))
        return moved;
    if (!link->is_explained) {
        buffer_add(&link->loss, "Pod ");
        link->is_explained = pod_explain_end(&link->pod, &link->loss);
    }
    errno = EPIPE;
    return -1;
}

static ssize_t link_send(struct remote_link *base, const char *data, size_t size)
{
    struct pod_link *link = (struct pod_link *)base;
    return explain_if_ended(link, websocket_send(&link->socket, data, size), false);
}

static ssize_t link_receive(struct remote_link *base, char *data, size_t size)
{
    struct pod_link *link = (struct pod_link *)base;
    ssize_t got = websocket_receive(&link->socket, data, size);
    return explain_if_ended(link, got, got == 0);
}

static void remove_pod(void *data)
{
    struct pod_link *link = data;
    websocket_close(&link->socket);
    pod_remove(&link->pod);
}

static void link_close(struct remote_link *base)
{
    remove_pod(base);
    let_go((struct pod_link *)base);
}

static void open_pod(void *data)
{
    struct pod_link *link = data;
    if (pod_describe(&link->pod, link->options, &link->error) ||
        isolation_start_pod(&link->pod, link->options, &link->error) ||
        exec_supervisor(&link->pod, link->env, &link->socket, &link->error) ||
        pod_claim(&link->pod, &link->error))
        remove_pod(link);
}

static bool kubernetes_abort(struct place *place)
{
    struct pod_link *link = place->state;
    if (link && !link->is_handed_over) {
        link->abandoned = true;
        if (!task_has_ended(&link->task))
            return false;
        /* It had just become ready. */
        if (link->pod.cluster) {
            task_start(&link->task, place->link.loop, remove_pod, link);
            return false;
        }
    }
    if (link)
        let_go(TAKE(place->state));
    return true;
}

static cellkeep_status kubernetes_open(struct place *place, cellkeep_error **error)
{
    struct pod_link *link = place->state;
    /* One that is still on its way will do. */
    if (link && !link->is_handed_over && (!task_has_ended(&link->task) || link->pod.cluster))
        return CELLKEEP_OK;
    kubernetes_abort(place);
    TRY(link_name_folders(&place->link, container_work_dir(place->link.options), INNER_RUN_DIR,
                          error));
    if (!(place->state = link = malloc(sizeof *link)))
        return fail_memory(error);
    *link = (struct pod_link){
        .base = {-1, link_send, link_receive, link_close},
        .holders = 1,
        .socket = websocket_new(-1),
        .pod = {.audience = {progress_queue_add, &link->progress},
                .is_replacement = place->container,
                .abandoned = &link->abandoned},
        .options = place->link.options,
        /* Not the place's, which has the variables of the Pod before. */
        .env = environment_for_code(place->link.options),
        .progress = progress_queue_new(place->link.loop),
        .loss = BUFFER(2 * KIB),
    };
    task_start(&link->task, place->link.loop, open_pod, link);
    return CELLKEEP_OK;
}

static cellkeep_status take_up(struct place *place, struct pod_link *link, cellkeep_error **error)
{
    const struct manifest *manifest = &link->pod.manifest;
    free(place->container);
    free(place->image);
    place->container = strdup(link->pod.name);
    place->image = strdup(api_text(manifest->container, "image"));
    json_object_update(place->env, link->env);
    place->link.traits.memory_limit = manifest->memory_limit;
    place->link.traits.is_offline = container_is_offline(place->link.options);
    place->link.traits.has_work_dir_mounted = manifest->has_work_dir_mounted;
    /* A new Pod has none of what the init command did. */
    place->is_initialised = false;
    link->base.fd = link->socket.fd;
    link->is_handed_over = true;
    link->holders++;
    return remote_open(&place->link, &link->base, error);
}

static cellkeep_status kubernetes_advance(struct place *place, cellkeep_error **error)
{
    struct pod_link *link = place->state;
    if (link->is_handed_over)
        return fail_memory(error);
    bool has_ended = task_has_ended(&link->task);
    progress_queue_pass_on(&link->progress, place->link.events);
    place->is_preparing = link->pod.is_preparing;
    if (!has_ended)
        return CELLKEEP_OK;
    return link->error ? fail_with(error, &link->error) : take_up(place, link, error);
}

static const char *kubernetes_explain_loss(const struct place *place)
{
    const struct pod_link *link = place->state;
    return link && link->is_explained ? buffer_text(&link->loss) : NULL;
}

const struct place_kind kubernetes_place = {
    .traits = {.started_thing = "Pod",
               .has_own_memory = true,
               .lifeline = "Pod or the link to its cluster"},
    .delay = "the cluster did not start the Pod",
    .check = manifest_check_options,
    .open = kubernetes_open,
    .advance = kubernetes_advance,
    .abort = kubernetes_abort,
    .explain_loss = kubernetes_explain_loss,
};

#include "executors/places/container/kubernetes/pod.h"

#include "executors/places/container/common/defaults.h"
#include "executors/places/container/kubernetes/api.h"
#include "executors/places/container/kubernetes/status.h"
#include "support/json.h"
#include "support/text.h"

#include <stdio.h>

#define LOOK_AT_EVENTS_EVERY (500 * MILLISECOND)
/* For a trouble that may pass. */
#define TROUBLE_PATIENCE (3 * SECOND)
#define REPLACEMENT_PATIENCE (20 * SECOND)
/* A node reports a container's end after a second or two. */
#define END_PATIENCE (4 * SECOND)
/* After this the Pod ends by itself, as after a cut. */
#define REMOVAL_PATIENCE (2 * SECOND)

#define OF_JOB "?labelSelector=" JOB_LABEL "%%3D%s"

/* The latest that is known of a Job's Pod. */
struct sighting {
    /* NULL if there is none. */
    json_t *pod;
    /* From where to watch; empty if a list must come first. */
    char version[32];
};

static void sighting_clear(struct sighting *sighting)
{
    json_decref(sighting->pod);
}

static void keep_word(char *word, size_t room, const char *text)
{
    int size = (int)strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-");
    snprintf(word, room, "%.*s", size, text);
}

/* The first look lists. Later ones wait for a change, for `wait` at most. */
static cellkeep_status look(struct pod *pod, struct sighting *sighting, int64_t patience,
                            int64_t wait, cellkeep_error **error)
{
    struct cluster *cluster = pod->cluster;
    bool is_watch = *sighting->version;
    AUTO_CALL call = {"GET", "look at the Pod", .patience = patience, .abandoned = pod->abandoned,
                      .watch_time = is_watch ? wait : 0};
    TRY(api_call(cluster, &call, error, PODS OF_JOB "%s%s", cluster->namespace, pod->job,
                 is_watch ? "&watch=1&resourceVersion=" : "", sighting->version));
    if (!call.answer)
        return CELLKEEP_OK;
    json_t *seen = is_watch ? json_object_get(call.answer, "object")
                            : json_array_get(json_object_get(call.answer, "items"), 0);
    keep_word(sighting->version, sizeof sighting->version,
              api_text(is_watch ? seen : call.answer, "metadata.resourceVersion"));
    if (!text_equals(api_text(call.answer, "type"), "ERROR")) {
        json_decref(sighting->pod);
        sighting->pod = json_incref(seen);
    }
    return CELLKEEP_OK;
}

/* Each of a Pod's containers has events of its own, and any one's pull may hold ours up. */
static const json_t *find_unfinished_pull(const json_t *events)
{
    json_auto_t *pulled = json_object();
    size_t index;
    json_t *event;
    json_array_foreach(events, index, event)
        if (text_equals(api_text(event, "reason"), "Pulled"))
            json_object_set(pulled, api_text(event, "involvedObject.fieldPath"), event);
    json_array_foreach(events, index, event)
        if (text_equals(api_text(event, "reason"), "Pulling") &&
            !json_object_get(pulled, api_text(event, "involvedObject.fieldPath")))
            return event;
    return NULL;
}

static cellkeep_status read_events(struct pod *pod, enum trouble *trouble, struct buffer *phrase,
                                   cellkeep_error **error)
{
    AUTO_CALL call = {"GET", "read the Pod's events", .abandoned = pod->abandoned};
    TRY(api_call(pod->cluster, &call, error, EVENTS "?fieldSelector=involvedObject.name%%3D%s",
                 pod->cluster->namespace, *pod->name ? pod->name : pod->job));
    const json_t *events = json_object_get(call.answer, "items");
    const json_t *pull = find_unfinished_pull(events);
    if (pull && !pod->is_preparing)
        audience_tell(&pod->audience, "%s", api_text(pull, "message"));
    pod->is_preparing = pull;
    /* Warnings from before the first pull are past. */
    *trouble =
        api_find(events, "reason", "Pulling") ? TROUBLE_NONE : status_find_warning(events, phrase);
    return CELLKEEP_OK;
}

/* Whether to wait on through a trouble that may pass. */
static bool bears_with(struct pod *pod, const char *phrase, int64_t *give_up_at)
{
    if (*give_up_at == NEVER) {
        *give_up_at = clock_now() + (pod->is_replacement ? REPLACEMENT_PATIENCE : TROUBLE_PATIENCE);
        if (pod->manifest.waits_for_node)
            audience_tell(&pod->audience, "Waiting, since the Pod %s", phrase);
    }
    return pod->manifest.waits_for_node || clock_now() < *give_up_at;
}

static cellkeep_status await_running(struct pod *pod, enum trouble *trouble, cellkeep_error **error)
{
    CLEANUP(sighting_clear) struct sighting sighting = {0};
    int64_t give_up_at = NEVER, deadline = clock_now() + UNCLAIMED_SECONDS * SECOND;
    while (!*pod->abandoned && clock_now() < deadline) {
        int64_t events_due = clock_now() + LOOK_AT_EVENTS_EVERY;
        TRY(look(pod, &sighting, API_PATIENCE, LOOK_AT_EVENTS_EVERY, error));
        keep_word(pod->name, sizeof pod->name, api_text(sighting.pod, "metadata.name"));
        AUTO_BUFFER phrase = BUFFER(4 * KIB);
        *trouble = status_find_trouble(sighting.pod, &phrase);
        snprintf(pod->node, sizeof pod->node, "%s", api_text(sighting.pod, "spec.nodeName"));
        snprintf(pod->address, sizeof pod->address, "%s", api_text(sighting.pod, "status.podIP"));
        if (!*trouble && status_is_running(sighting.pod) && *pod->address)
            return CELLKEEP_OK;
        if (!*trouble && clock_now() >= events_due)
            TRY(read_events(pod, trouble, &phrase, error));
        if (!*trouble)
            give_up_at = NEVER;
        else if (*trouble != TROUBLE_FOR_NOW || !bears_with(pod, buffer_text(&phrase), &give_up_at))
            return fail(error, CELLKEEP_UNAVAILABLE, "the Pod %s", buffer_text(&phrase));
    }
    return fail(error, CELLKEEP_UNAVAILABLE, "the Pod did not start in %d s", UNCLAIMED_SECONDS);
}

static void remove_job(struct pod *pod)
{
    AUTO_CALL call = {"DELETE", "remove the Pod", .patience = REMOVAL_PATIENCE};
    if (*pod->job)
        api_call(pod->cluster, &call, NULL, JOBS "/%s?propagationPolicy=Background",
                 pod->cluster->namespace, pod->job);
    *pod->job = *pod->name = '\0';
}

static cellkeep_status create_job(struct pod *pod, const char *python, json_t *command,
                                  cellkeep_error **error)
{
    char token[13];
    text_random(token, sizeof token);
    snprintf(pod->job, sizeof pod->job, "cellkeep-%s", token);
    free(pod->python);
    pod->python = strdup(python);
    json_auto_t *job = manifest_job(&pod->manifest, pod->job, pod->cluster->id, command);
    if (!job || !pod->python)
        return fail_memory(error);
    /* Without Strict, a misspelt field of the template would be dropped in silence. */
    AUTO_CALL call = {"POST", "create the Pod's Job", job, .abandoned = pod->abandoned};
    return api_call(pod->cluster, &call, error, JOBS "?fieldValidation=Strict",
                    pod->cluster->namespace);
}

/* An image need have no shell to look for one, so each is tried in a Pod of its own. */
static json_t *list_pythons(const cellkeep_options *options)
{
    const char *chosen = cellkeep_options_text(options, CELLKEEP_OPTION_PYTHON);
    json_t *pythons = json_pack("[s s*]", "python3", chosen);
    if (chosen && *chosen == '/')
        json_array_append_new(pythons, json_sprintf("%s/bin/python", chosen));
    json_array_append_new(pythons, json_string("python"));
    return pythons;
}

cellkeep_status pod_describe(struct pod *pod, const cellkeep_options *options,
                             cellkeep_error **error)
{
    const char *path = cellkeep_options_text(options, CELLKEEP_OPTION_POD_TEMPLATE);
    json_t *template = NULL;
    if (!(pod->cluster = cluster_acquire(options, error)))
        return error && *error ? cellkeep_error_status(*error) : CELLKEEP_UNAVAILABLE;
    TRY(path ? cluster_read_template(pod->cluster, path, &template, error) : CELLKEEP_OK);
    TRY(manifest_make(&pod->manifest, options, template, error));
    return cluster_arrange_removal(pod->cluster, error);
}

cellkeep_status pod_start(struct pod *pod, const cellkeep_options *options, cellkeep_error **error)
{
    json_auto_t *pythons = list_pythons(options);
    for (size_t i = 0; i < json_array_size(pythons); i++) {
        enum trouble trouble = TROUBLE_NONE;
        cellkeep_error *failure = NULL;
        const char *python = json_string_value(json_array_get(pythons, i));
        json_auto_t *command =
            manifest_command(python, "kubernetes/hold.py", INNER_OWN_DIR, HOLD_SECONDS);
        TRY(create_job(pod, python, command, error));
        cellkeep_status status = await_running(pod, &trouble, &failure);
        pod->is_preparing = false;
        if (trouble != TROUBLE_NO_PROGRAM)
            return status == CELLKEEP_OK ? status : fail_with(error, &failure);
        cellkeep_error_free(failure);
        remove_job(pod);
        pod->is_replacement = true;
    }
    return fail(error, CELLKEEP_UNAVAILABLE,
                "the image %s has no python3 or python on its PATH; name one with --python",
                api_text(pod->manifest.container, "image"));
}

cellkeep_status pod_start_with(struct pod *pod, const char *python, json_t *command,
                               cellkeep_error **error)
{
    enum trouble trouble;
    TRY(create_job(pod, python, command, error));
    return await_running(pod, &trouble, error);
}

cellkeep_status pod_set_network(struct pod *pod, const char *network, cellkeep_error **error)
{
    json_auto_t *patch = json_pack("{s{s{ss}}}", "metadata", "labels", NETWORK_LABEL, network);
    AUTO_CALL call = {"PATCH", "close the Pod's network", patch, .abandoned = pod->abandoned};
    return api_call(pod->cluster, &call, error, PODS "/%s", pod->cluster->namespace, pod->name);
}

cellkeep_status pod_claim(struct pod *pod, cellkeep_error **error)
{
    json_auto_t *patch = json_pack("{s{sn}}", "spec", "activeDeadlineSeconds");
    AUTO_CALL call = {"PATCH", "keep the Pod's Job", patch, .abandoned = pod->abandoned};
    return api_call(pod->cluster, &call, error, JOBS "/%s", pod->cluster->namespace, pod->job);
}

bool pod_explain_end(struct pod *pod, struct buffer *phrase)
{
    CLEANUP(sighting_clear) struct sighting sighting = {0};
    int64_t deadline = clock_now() + END_PATIENCE;
    for (int64_t left; !*pod->abandoned && (left = deadline - clock_now()) > 0;) {
        if (look(pod, &sighting, left, left, NULL) != CELLKEEP_OK)
            return false;
        if (!sighting.pod)
            return buffer_add(phrase, "has been removed from the cluster");
        if (status_explain_end(sighting.pod, phrase))
            return true;
    }
    return false;
}

void pod_remove(struct pod *pod)
{
    remove_job(pod);
    cluster_release(TAKE(pod->cluster));
    json_decref(TAKE(pod->manifest.pod));
    free(TAKE(pod->python));
}

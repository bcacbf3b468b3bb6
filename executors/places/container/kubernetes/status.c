#include "executors/places/container/kubernetes/status.h"

#include "executors/places/container/kubernetes/api.h"
#include "executors/places/container/kubernetes/manifest.h"
#include "support/text.h"

#define EXIT_KILLED 137

static const json_t *container_state(const json_t *pod, const char *state)
{
    return api_field(api_find(api_field(pod, "status.containerStatuses"), "name", CONTAINER_NAME),
                     state);
}

static const json_t *condition(const json_t *pod, const char *type, const char *status)
{
    const json_t *found = api_find(api_field(pod, "status.conditions"), "type", type);
    return text_equals(api_text(found, "status"), status) ? found : NULL;
}

/* The cluster ends some messages with a full stop and a space. */
static bool say(struct buffer *phrase, const char *what, const char *message)
{
    size_t size = strnlen(message, 800);
    while (size && strchr(". \n", message[size - 1]))
        size--;
    buffer_add(phrase, what);
    if (size)
        buffer_printf(phrase, " (%.*s)", (int)size, message);
    return true;
}

bool status_is_running(const json_t *pod)
{
    return container_state(pod, "state.running");
}

bool status_explain_end(const json_t *pod, struct buffer *phrase)
{
    const json_t *disruption = condition(pod, "DisruptionTarget", "True");
    const json_t *end = container_state(pod, "state.terminated");
    json_int_t code = json_integer_value(json_object_get(end, "exitCode"));
    if (text_equals(api_text(pod, "status.reason"), "Evicted"))
        return say(phrase, "was evicted", api_text(pod, "status.message"));
    if (disruption)
        return say(phrase, "was evicted", api_text(disruption, "message"));
    if (api_field(pod, "metadata.deletionTimestamp"))
        return say(phrase, "was deleted", "");
    if (*api_text(pod, "status.reason"))
        return say(phrase, "was ended by its node", api_text(pod, "status.message"));
    /* The reason alone may stem from an earlier kill, which the container survived. */
    if (text_equals(api_text(end, "reason"), "OOMKilled") && code == EXIT_KILLED) {
        const json_t *container =
            api_find(api_field(pod, "spec.containers"), "name", CONTAINER_NAME);
        const char *limit = api_text(container, "resources.limits.memory");
        buffer_printf(phrase, "ran out of memory (the limit is %.40s; see --memory)",
                      *limit ? limit : "the node's");
        return true;
    }
    if (text_equals(api_text(end, "reason"), "StartError"))
        return say(phrase, "could not start", api_text(end, "message"));
    if (end && code)
        buffer_printf(phrase, "ended with code %lld", code);
    else if (end)
        buffer_add(phrase, "lost its supervisor");
    else if (text_equals(api_text(pod, "status.phase"), "Failed"))
        return say(phrase, "failed before its container ran", "see its init containers");
    return end;
}

static enum trouble explain_waiting(const json_t *waiting, struct buffer *phrase)
{
    const char *reason = api_text(waiting, "reason"), *message = api_text(waiting, "message");
    if (strstr(reason, "Image") || text_equals(reason, "RegistryUnavailable"))
        say(phrase, "cannot pull its image", message);
    else if (text_ends(reason, "Error"))
        say(phrase, "could not start", message);
    return phrase->size ? TROUBLE_FOR_GOOD : TROUBLE_NONE;
}

static enum trouble find_trouble(const json_t *pod, struct buffer *phrase)
{
    if (status_explain_end(pod, phrase))
        return TROUBLE_FOR_GOOD;
    static const char *const lists[] = {"status.initContainerStatuses", "status.containerStatuses"};
    for (size_t list = 0; list < COUNT(lists); list++) {
        const json_t *statuses = api_field(pod, lists[list]);
        for (size_t i = 0; i < json_array_size(statuses); i++)
            if (explain_waiting(api_field(json_array_get(statuses, i), "state.waiting"), phrase))
                return TROUBLE_FOR_GOOD;
    }
    const json_t *unscheduled = condition(pod, "PodScheduled", "False");
    if (!text_equals(api_text(unscheduled, "reason"), "Unschedulable"))
        return TROUBLE_NONE;
    say(phrase, "is unschedulable", api_text(unscheduled, "message"));
    if (strstr(buffer_text(phrase), "selector"))
        buffer_add(phrase, "; its node must have the processor type " NODE_ARCHITECTURE
                           ", since " OTHER_PROCESSOR);
    return TROUBLE_FOR_NOW;
}

enum trouble status_find_trouble(const json_t *pod, struct buffer *phrase)
{
    enum trouble trouble = find_trouble(pod, phrase);
    const char *text = buffer_text(phrase);
    /* As runc and crun put it. */
    bool lacks_program = strstr(text, "executable file") ||
                         (strstr(text, "exec: ") &&
                          (strstr(text, "no such file") || strstr(text, "is a directory")));
    return trouble == TROUBLE_FOR_GOOD && lacks_program ? TROUBLE_NO_PROGRAM : trouble;
}

enum trouble status_find_warning(const json_t *events, struct buffer *phrase)
{
    const json_t *refusal = api_find(events, "reason", "FailedCreate");
    const json_t *warning = api_find(events, "reason", "FailedMount");
    if (!warning)
        warning = api_find(events, "reason", "FailedCreatePodSandBox");
    if (warning)
        say(phrase, "cannot be set up", api_text(warning, "message"));
    else if (refusal)
        say(phrase, "was refused", api_text(refusal, "message"));
    return phrase->size ? TROUBLE_FOR_NOW : TROUBLE_NONE;
}

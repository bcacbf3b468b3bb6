/* Telling which containers cellkeep made and whose owner is gone. */
#include "executors/places/docker/leftovers.h"

#include "executors/places/docker/engine.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <time.h>

#define LABEL "org.cellkeep."
#define START_TIME_FIELD 22
/* A container that cannot be traced to its owner may be about to start for this long. */
#define YOUNG_SECONDS 300

/* Pids mean the same to two processes only if this is the same for both. */
static char *pid_space(void)
{
    AUTO_BUFFER boot = BUFFER(KIB);
    struct stat space = {0};
    file_read("/proc/sys/kernel/random/boot_id", &boot);
    stat("/proc/self/ns/pid", &space);
    return text_format("%.36s/%lu", buffer_text(&boot), (unsigned long)space.st_ino);
}

/* With its start time, a pid is not mistaken for a later process's. */
static char *process_name(long pid)
{
    AUTO_FREE char *path = text_format("/proc/%ld/stat", pid);
    AUTO_BUFFER status = BUFFER(4 * KIB);
    const char *field =
        path && file_read(path, &status) ? strrchr(buffer_text(&status), ')') : NULL;
    for (int number = 2; field && number < START_TIME_FIELD; number++)
        field = strchr(field + 1, ' ');
    return field ? text_format("%ld/%llu", pid, strtoull(field, NULL, 10)) : NULL;
}

json_t *leftovers_labels(const char *name, const char *later_name, bool kept)
{
    AUTO_FREE char *space = pid_space();
    AUTO_FREE char *owner = process_name(getpid());
    return json_pack("{ss ss so ss}", LABEL "space", space, LABEL "owner", owner ? owner : "",
                     LABEL "names", json_sprintf("%s %s", name, later_name ? later_name : ""),
                     LABEL "kept", kept ? "yes" : "no");
}

bool leftovers_owner_is_gone(const json_t *labels)
{
    AUTO_FREE char *space = pid_space();
    if (!text_equals(json_text_or(labels, LABEL "space", NULL), space))
        return false;
    const char *owner = json_text_or(labels, LABEL "owner", "");
    long pid = strtol(owner, NULL, 10);
    AUTO_FREE char *living = process_name(pid);
    /* /proc may hide other users' processes. */
    return living ? !text_equals(living, owner)
                  : pid > 0 && kill((pid_t)pid, 0) < 0 && errno == ESRCH;
}

static bool is_leftover(const json_t *container, const char *name, const char *space)
{
    const json_t *labels = json_object_get(container, "Labels");
    /* An image made from one of our containers hands the labels on to strangers, not the name. */
    if (!text_among(name, json_text_or(labels, LABEL "names", "")) ||
        !text_equals(json_text_or(labels, LABEL "kept", NULL), "no"))
        return false;
    if (!text_equals(json_text_or(labels, LABEL "space", NULL), space))
        return text_among(json_text_or(container, "State", NULL), "created exited dead") &&
               time(NULL) - json_integer_value(json_object_get(container, "Created")) >
                   YOUNG_SECONDS;
    return leftovers_owner_is_gone(labels);
}

char *cellkeep_docker_check(bool clear, cellkeep_error **error)
{
    CLEANUP(engine_close) struct engine engine = {0};
    AUTO_REQUEST list = {"GET", "list containers"};
    if (engine_open(&engine, error) != CELLKEEP_OK ||
        engine_call(&engine, &list, error, "/containers/json?all=1&filters=%s",
                    "{\"label\":[\"" LABEL "owner\"]}") != CELLKEEP_OK)
        return NULL;
    AUTO_FREE char *space = pid_space();
    json_auto_t *leftovers = json_array();
    size_t index;
    json_t *container;
    json_array_foreach(list.answer, index, container) {
        const char *id = json_text_or(container, "Id", "");
        const char *name =
            json_string_value(json_array_get(json_object_get(container, "Names"), 0));
        if (!name || !*name++ || !is_leftover(container, name, space))
            continue;
        AUTO_REQUEST removal = {"DELETE", "remove a leftover container"};
        cellkeep_error *failure = NULL;
        if (clear && engine_call(&engine, &removal, &failure, "/containers/%s?force=1&v=1", id)) {
            /* It may have been on its way out already. */
            bool gone = removal.status == 404 || removal.status == 409;
            fail_with(gone ? NULL : error, &failure);
            if (!gone)
                return NULL;
        }
        json_array_append_new(leftovers, json_pack("{ss ss ss}", "id", id, "name", name, "state",
                                                   json_text_or(container, "State", "")));
    }
    json_auto_t *report =
        json_pack("{ss ss ss sb sO}", "endpoint", engine.endpoint.name, "version",
                  json_text_or(engine.info, "ServerVersion", ""), "api_version", engine.api,
                  "rootless", engine_is_rootless(&engine), "leftovers", leftovers);
    char *text = json_to_text(report);
    if (!text)
        fail_memory(error);
    return text;
}

/* Telling which containers cellkeep made and whose owner is gone. */
#include "executors/places/container/common/labels.h"

#include "executors/places/container/docker/engine.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <time.h>

/* A container that cannot be traced to its owner may be about to start for this long. */
#define YOUNG_SECONDS 300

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
    return labels_owner_is_gone(labels);
}

char *cellkeep_docker_check(bool clear, cellkeep_error **error)
{
    CLEANUP(engine_close) struct engine engine = {0};
    AUTO_REQUEST list = {"GET", "list containers"};
    if (engine_open(&engine, error) != CELLKEEP_OK ||
        engine_call(&engine, &list, error, "/containers/json?all=1&filters=%s",
                    "{\"label\":[\"" LABEL "owner\"]}") != CELLKEEP_OK)
        return NULL;
    AUTO_FREE char *space = labels_pid_space();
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

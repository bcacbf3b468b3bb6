/* Calls to the Docker Engine API. They block, and end early when `abandoned` is set. */
#pragma once

#include "executors/places/container/docker/dial.h"
#include "executors/places/container/docker/progress.h"

#include <stdatomic.h>

struct engine {
    const struct libcurl *curl;
    struct endpoint endpoint;
    struct dial *dial;
    /* "1.41": the newest that both sides speak. */
    char api[16];
    /* GET /info. */
    json_t *info;
    atomic_bool abandoned;
    struct audience audience;
};

struct engine_request {
    const char *method;
    /* What it is for, to complete "cannot ...". */
    const char *purpose;
    const json_t *json;
    const struct buffer *archive;
    const char *header;
    /* The answer is a stream of progress. */
    bool is_streamed;

    /* 0 if no answer came. */
    long status;
    json_t *answer;
};

/* The engine must be zeroed, but for its audience. */
cellkeep_status engine_open(struct engine *engine, cellkeep_error **error);
void engine_close(struct engine *engine);
bool engine_has_security(const struct engine *engine, const char *option);
bool engine_is_rootless(const struct engine *engine);
bool engine_is_podman(const struct engine *engine);

/* Each %s in `path`, and it has no other conversion, is a value that gets escaped. An HTTP error is
 * a failure, with the engine's message. */
PRINTF(4)
cellkeep_status engine_call(struct engine *engine, struct engine_request *call,
                            cellkeep_error **error, const char *path, ...);
void engine_request_clear(struct engine_request *call);
#define AUTO_REQUEST CLEANUP(engine_request_clear) struct engine_request

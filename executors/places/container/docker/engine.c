#include "executors/places/container/docker/engine.h"

#include "executors/places/container/docker/explain.h"
#include "support/json.h"
#include "support/loop.h"
#include "support/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#define OLDEST_API 40
#define NEWEST_API 47
/* How long the engine may be silent. */
#define PING_PATIENCE (5 * SECOND)
#define FAR_PING_PATIENCE (35 * SECOND)
#define CALL_PATIENCE (120 * SECOND)
#define STREAM_PATIENCE (900 * SECOND)

struct transfer {
    struct engine *engine;
    struct engine_request *call;
    CURL *handle;
    struct buffer body;
    struct image_progress progress;
    int api_minor;
    cellkeep_error *error;
};

static size_t take_body(char *data, size_t one, size_t size, void *user)
{
    struct transfer *transfer = user;
    const struct libcurl *curl = transfer->engine->curl;
    curl->easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &transfer->call->status);
    if (transfer->call->is_streamed && transfer->call->status == 200)
        image_progress_read(&transfer->progress, data, one * size, &transfer->error);
    else
        buffer_append(&transfer->body, data, one * size);
    return transfer->error || transfer->body.failed ? 0 : size;
}

static size_t take_header(char *data, size_t one, size_t size, void *user)
{
    static const char name[] = "Api-Version: 1.";
    /* A header's line ends with a newline, at which the number does. */
    if (one * size > strlen(name) && strncasecmp(data, name, strlen(name)) == 0)
        ((struct transfer *)user)->api_minor = (int)strtol(data + strlen(name), NULL, 10);
    return size;
}

static CURLcode exchange(struct transfer *transfer, const char *path, int64_t patience)
{
    const struct libcurl *curl = transfer->engine->curl;
    const struct engine_request *call = transfer->call;
    AUTO_FREE char *json = call->json ? json_to_text(call->json) : NULL;
    CURL *handle = transfer->handle = dial_prepare(transfer->engine->dial, path);
    struct curl_slist *headers = curl->slist_append(NULL, "Expect:");
    curl->slist_append(headers, call->archive ? "Content-Type: application/x-tar"
                                              : "Content-Type: application/json");
    if (call->header)
        curl->slist_append(headers, call->header);
    if (!text_among(call->method, "GET DELETE")) {
        const char *body = call->archive ? call->archive->data : json ? json : "";
        curl->easy_setopt(handle, CURLOPT_POSTFIELDS, body);
        curl->easy_setopt(handle, CURLOPT_POSTFIELDSIZE,
                          (long)(call->archive ? call->archive->size : strlen(body)));
    }
    curl->easy_setopt(handle, CURLOPT_CUSTOMREQUEST, call->method);
    curl->easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
    curl->easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_body);
    curl->easy_setopt(handle, CURLOPT_WRITEDATA, transfer);
    curl->easy_setopt(handle, CURLOPT_HEADERFUNCTION, take_header);
    curl->easy_setopt(handle, CURLOPT_HEADERDATA, transfer);
    CURLcode code =
        handle && headers && (json || !call->json)
            ? dial_perform(transfer->engine->dial, patience, &transfer->engine->abandoned)
            : CURLE_OUT_OF_MEMORY;
    curl->easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &transfer->call->status);
    curl->slist_free_all(headers);
    return code;
}

static cellkeep_status request(struct engine *engine, struct engine_request *call, const char *path,
                               int *api_minor, cellkeep_error **error)
{
    struct transfer transfer = {.engine = engine,
                                .call = call,
                                .body = BUFFER(64 * MIB),
                                .progress = image_progress_new(&engine->audience, call->purpose)};
    int64_t for_ping = engine->endpoint.address_size ? PING_PATIENCE : FAR_PING_PATIENCE;
    CURLcode code = exchange(&transfer, path,
                             api_minor           ? for_ping
                             : call->is_streamed ? STREAM_PATIENCE
                                                 : CALL_PATIENCE);
    if (code == CURLE_OK && call->is_streamed)
        image_progress_read(&transfer.progress, "\n", 1, &transfer.error);
    image_progress_free(&transfer.progress);
    AUTO_BUFFER body = transfer.body;
    if (api_minor)
        *api_minor = transfer.api_minor;
    if (transfer.error)
        return fail_with(error, &transfer.error);
    if (code != CURLE_OK)
        return explain_no_answer(engine->dial, code, error);
    engine->dial->was_answered = true;
    if (call->status == 400 && strstr(buffer_text(&body), "HTTP request to an HTTPS server"))
        return fail(
            error, CELLKEEP_UNAVAILABLE,
            "the Docker engine at %s wants TLS; set DOCKER_TLS_VERIFY=1 and DOCKER_CERT_PATH",
            engine->endpoint.name);
    call->answer = json_read(buffer_text(&body), body.size, NULL);
    if (call->status >= 400)
        return fail(error, CELLKEEP_UNAVAILABLE, "cannot %s: %.1000s", call->purpose,
                    json_text_or(call->answer, "message", buffer_text(&body)));
    return CELLKEEP_OK;
}

cellkeep_status engine_call(struct engine *engine, struct engine_request *call,
                            cellkeep_error **error, const char *path, ...)
{
    AUTO_BUFFER whole = BUFFER(MIB);
    buffer_printf(&whole, "/v%s", engine->api);
    va_list values;
    va_start(values, path);
    for (const char *hole; (hole = strstr(path, "%s")); path = hole + 2) {
        char *escaped = engine->curl->easy_escape(NULL, va_arg(values, const char *), 0);
        buffer_append(&whole, path, (size_t)(hole - path));
        whole.failed |= !escaped || !buffer_add(&whole, escaped);
        engine->curl->free(escaped);
    }
    va_end(values);
    buffer_add(&whole, path);
    return whole.failed ? fail_memory(error) : request(engine, call, whole.data, NULL, error);
}

void engine_request_clear(struct engine_request *call)
{
    json_decref(TAKE(call->answer));
}

cellkeep_status engine_open(struct engine *engine, cellkeep_error **error)
{
    if (!(engine->curl = libcurl_load(error)))
        return CELLKEEP_UNAVAILABLE;
    TRY(endpoint_find(&engine->endpoint, engine->curl, error));
    if (!(engine->dial = dial_new(engine->curl, &engine->endpoint)))
        return fail_memory(error);
    int minor = 0;
    AUTO_REQUEST ping = {"GET", "reach the Docker engine"};
    TRY(request(engine, &ping, "/_ping", &minor, error));
    if (minor < OLDEST_API)
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "%s is not a Docker engine with API 1.%d or later (Docker 19.03)",
                    engine->endpoint.name, OLDEST_API);
    snprintf(engine->api, sizeof engine->api, "1.%d", minor < NEWEST_API ? minor : NEWEST_API);
    AUTO_REQUEST info = {"GET", "ask the Docker engine about itself"};
    TRY(engine_call(engine, &info, error, "/info"));
    engine->info = TAKE(info.answer);
    return CELLKEEP_OK;
}

void engine_close(struct engine *engine)
{
    dial_free(TAKE(engine->dial));
    json_decref(TAKE(engine->info));
}

bool engine_has_security(const struct engine *engine, const char *option)
{
    size_t index;
    json_t *entry;
    json_array_foreach(json_object_get(engine->info, "SecurityOptions"), index, entry)
        if (json_is_string(entry) && text_starts(json_string_value(entry), option))
            return true;
    return false;
}

bool engine_is_rootless(const struct engine *engine)
{
    /* The second is Podman's way to say it. */
    return engine_has_security(engine, "name=rootless") ||
           json_is_true(json_object_get(engine->info, "Rootless"));
}

bool engine_is_podman(const struct engine *engine)
{
    return json_object_get(engine->info, "BuildahVersion");
}

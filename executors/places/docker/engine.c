#include "executors/places/docker/engine.h"

#include "support/json.h"
#include "support/loop.h"
#include "support/text.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#define OLDEST_API 40
#define NEWEST_API 47
#define LOOK_UP_EVERY_MS 20
/* How long the engine may be silent. */
#define PING_PATIENCE (5 * SECOND)
#define CALL_PATIENCE (120 * SECOND)
#define STREAM_PATIENCE (900 * SECOND)

struct transfer {
    struct engine *engine;
    struct engine_request *call;
    CURL *handle;
    struct buffer body;
    struct image_progress progress;
    int64_t heard_at;
    int api_minor;
    cellkeep_error *error;
};

static size_t take_body(char *data, size_t one, size_t size, void *user)
{
    struct transfer *transfer = user;
    const struct libcurl *curl = transfer->engine->curl;
    transfer->heard_at = clock_now();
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

static CURL *new_handle(const struct engine *engine, const char *path)
{
    const struct libcurl *curl = engine->curl;
    const struct endpoint *endpoint = &engine->endpoint;
    bool local = endpoint->address.any.sa_family == AF_UNIX;
    char host[INET_ADDRSTRLEN] = "localhost";
    if (!local)
        inet_ntop(AF_INET, &endpoint->address.loopback.sin_addr, host, sizeof host);
    AUTO_FREE char *url = text_format(
        "http://%s:%d%s", host, local ? 80 : ntohs(endpoint->address.loopback.sin_port), path);
    CURL *handle = url ? curl->easy_init() : NULL;
    if (!handle)
        return NULL;
    curl->easy_setopt(handle, CURLOPT_URL, url);
    curl->easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl->easy_setopt(handle, CURLOPT_PROXY, "");
    curl->easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);
    curl->easy_setopt(handle, CURLOPT_CONNECTTIMEOUT_MS, (long)(PING_PATIENCE / MILLISECOND));
    if (local)
        curl->easy_setopt(handle, CURLOPT_UNIX_SOCKET_PATH, endpoint->address.local.sun_path);
    return handle;
}

static CURLcode perform(struct transfer *transfer, int64_t patience)
{
    const struct libcurl *curl = transfer->engine->curl;
    CURLM *multi = curl->multi_init();
    CURLcode code = CURLE_OUT_OF_MEMORY;
    int running = multi && curl->multi_add_handle(multi, transfer->handle) == CURLM_OK;
    transfer->heard_at = clock_now();
    while (running && curl->multi_perform(multi, &running) == CURLM_OK) {
        code = CURLE_OPERATION_TIMEDOUT;
        if (!running)
            code = curl->multi_info_read(multi, &(int){0})->data.result;
        else if (transfer->engine->abandoned || clock_now() - transfer->heard_at > patience)
            break;
        else
            curl->multi_poll(multi, NULL, 0, LOOK_UP_EVERY_MS, NULL);
    }
    curl->multi_remove_handle(multi, transfer->handle);
    curl->multi_cleanup(multi);
    return code;
}

static cellkeep_status explain_silence(const struct engine *engine, CURLcode code,
                                       cellkeep_error **error)
{
    const struct endpoint *endpoint = &engine->endpoint;
    if (code == CURLE_COULDNT_CONNECT && endpoint->address.any.sa_family == AF_UNIX &&
        access(endpoint->address.local.sun_path, W_OK) < 0 && errno == EACCES)
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "no permission to use the Docker engine at %s; join the docker group, or use "
                    "rootless Docker",
                    endpoint->name);
    if (code == CURLE_COULDNT_CONNECT)
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "no Docker engine is running at %s; start it, or set DOCKER_HOST",
                    endpoint->name);
    return fail(error, CELLKEEP_UNAVAILABLE, "the Docker engine at %s stopped answering (%s)",
                endpoint->name, engine->curl->easy_strerror(code));
}

static CURLcode exchange(struct transfer *transfer, const char *path, int64_t patience)
{
    const struct libcurl *curl = transfer->engine->curl;
    const struct engine_request *call = transfer->call;
    AUTO_FREE char *json = call->json ? json_to_text(call->json) : NULL;
    CURL *handle = transfer->handle = new_handle(transfer->engine, path);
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
    CURLcode code = handle && headers && (json || !call->json) ? perform(transfer, patience)
                                                               : CURLE_OUT_OF_MEMORY;
    curl->easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &transfer->call->status);
    curl->easy_cleanup(handle);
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
    CURLcode code = exchange(&transfer, path,
                             api_minor           ? PING_PATIENCE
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
        return explain_silence(engine, code, error);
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
    TRY(endpoint_find(&engine->endpoint, error));
    if (!(engine->curl = libcurl_load(error)))
        return CELLKEEP_UNAVAILABLE;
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

/* Byte by byte, since what follows the headers is the container's. */
static bool read_headers(struct engine *engine, int fd, struct buffer *headers)
{
    int64_t give_up = clock_now() + CALL_PATIENCE;
    while (!text_ends(buffer_text(headers), "\r\n\r\n")) {
        char byte;
        ssize_t size = recv(fd, &byte, 1, MSG_DONTWAIT);
        if (size < 0 && errno == EAGAIN && !engine->abandoned && clock_now() < give_up)
            poll(&(struct pollfd){fd, POLLIN, 0}, 1, LOOK_UP_EVERY_MS);
        else if (size <= 0 || !buffer_append(headers, &byte, 1))
            return false;
    }
    return true;
}

/* Podman creates a container's process at the attach, so this is where it says what is wrong. */
static void explain_refusal(int fd, const char *headers, cellkeep_error **error)
{
    char body[4 * KIB];
    ssize_t size = recv(fd, body, sizeof body, MSG_DONTWAIT);
    json_auto_t *answer = json_read(body, size > 0 ? (size_t)size : 0, NULL);
    const char *message = json_text_or(answer, "message", headers);
    fail(error, CELLKEEP_UNAVAILABLE, "cannot attach to the container: %.*s",
         (int)strcspn(message, "\r"), message);
}

/* libcurl makes the connection, but cannot hand over one that it has upgraded. */
int engine_attach(struct engine *engine, const char *container, cellkeep_error **error)
{
    const struct libcurl *curl = engine->curl;
    CURL *handle = new_handle(engine, "/");
    curl_socket_t socket = -1;
    curl->easy_setopt(handle, CURLOPT_CONNECT_ONLY, 1L);
    CURLcode code = curl->easy_perform(handle);
    curl->easy_getinfo(handle, CURLINFO_ACTIVESOCKET, &socket);
    AUTO_CLOSE int fd = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    curl->easy_cleanup(handle);

    AUTO_BUFFER headers = BUFFER(16 * KIB);
    AUTO_FREE char *upgrade =
        text_format("POST /v%s/containers/%s/attach?stream=1&stdin=1&stdout=1&stderr=1 HTTP/1.1\r\n"
                    "Host: localhost\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n"
                    "Content-Length: 0\r\n\r\n",
                    engine->api, container);
    if (code != CURLE_OK || !upgrade || send(fd, upgrade, strlen(upgrade), MSG_NOSIGNAL) < 0 ||
        !read_headers(engine, fd, &headers))
        return explain_silence(engine, code ? code : CURLE_RECV_ERROR, error), -1;
    if (!text_starts(headers.data, "HTTP/1.1 101") && !text_starts(headers.data, "HTTP/1.1 200"))
        return explain_refusal(fd, headers.data, error), -1;
    return take_descriptor(&fd);
}

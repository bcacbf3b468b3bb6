#include "executors/places/container/kubernetes/exec.h"

#include "executors/places/container/common/defaults.h"
#include "executors/places/container/kubernetes/api.h"
#include "executors/places/environment.h"
#include "support/curl.h"
#include "support/embedded.h"
#include "support/json.h"
#include "support/text.h"

#include <errno.h>
#include <poll.h>
#include <sodium.h>
#include <sys/socket.h>

#define LOOK_UP_EVERY_MS 20
#define REFUSAL_PATIENCE_MS 200
#define KEY_SIZE 16
#define PURPOSE "run a program in the Pod"

struct exec {
    struct pod *pod;
    struct websocket *socket;
    /* Moves on whenever bytes do. */
    int64_t deadline;
};

/* Takes the result of a send or a receive, and waits if that would have blocked. False if there is
 * no point in another. */
static bool goes_on(struct exec *exec, ssize_t moved, short events)
{
    if (moved > 0)
        exec->deadline = clock_now() + API_PATIENCE;
    else if (moved < 0 && errno == EAGAIN)
        poll(&(struct pollfd){exec->socket->fd, events}, 1, LOOK_UP_EVERY_MS);
    else
        return false;
    return !*exec->pod->abandoned && clock_now() < exec->deadline;
}

static void write_request(struct buffer *request, const struct libcurl *curl, const struct pod *pod,
                          const json_t *command)
{
    buffer_printf(request,
                  "GET " PODS "/%s/exec?stdin=1&stdout=1&stderr=1&container=" CONTAINER_NAME,
                  pod->cluster->namespace, pod->name);
    for (size_t i = 0; i < json_array_size(command); i++) {
        char *word = curl->easy_escape(NULL, json_string_value(json_array_get(command, i)), 0);
        request->failed |= !word || !buffer_printf(request, "&command=%s", word);
        curl->free(word);
    }
    unsigned char key[KEY_SIZE];
    char encoded[sodium_base64_ENCODED_LEN(KEY_SIZE, sodium_base64_VARIANT_ORIGINAL)];
    randombytes_buf(key, sizeof key);
    buffer_printf(request,
                  " HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
                  "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Protocol: " WEBSOCKET_PROTOCOL "\r\n"
                  "Sec-WebSocket-Key: %s\r\n\r\n",
                  sodium_bin2base64(encoded, sizeof encoded, key, sizeof key,
                                    sodium_base64_VARIANT_ORIGINAL));
}

static long status_of(const char *headers)
{
    return strtol(headers + strcspn(headers, " "), NULL, 10);
}

static int64_t retry_after(const char *headers)
{
    static const char name[] = "\r\nRetry-After:";
    const char *line = strcasestr(headers, name);
    return line ? strtoll(line + strlen(name), NULL, 10) : 0;
}

static cellkeep_status explain_refusal(const struct exec *exec, const char *headers,
                                       cellkeep_error **error)
{
    char body[4 * KIB] = "";
    poll(&(struct pollfd){exec->socket->fd, POLLIN}, 1, REFUSAL_PATIENCE_MS);
    recv(exec->socket->fd, body, sizeof body - 1, MSG_DONTWAIT);
    /* Around the cluster's JSON there may be the sizes of chunks. */
    char *start = strchr(body, '{'), *end = strrchr(body, '}');
    if (end)
        end[1] = '\0';
    return api_explain(exec->pod->cluster, PURPOSE, status_of(headers),
                       start   ? start
                       : *body ? body
                               : headers,
                       error);
}

/* libcurl cannot hand over a connection that it has upgraded. The answer is read byte by byte,
 * since what follows it is the program's. */
static cellkeep_status ask_to_upgrade(struct exec *exec, const json_t *command,
                                      struct buffer *headers, cellkeep_error **error)
{
    const struct sockaddr_un *address = &exec->pod->cluster->address;
    const struct libcurl *curl = libcurl_load(error);
    if (!curl)
        return CELLKEEP_UNAVAILABLE;
    AUTO_BUFFER request = BUFFER(64 * KIB);
    write_request(&request, curl, exec->pod, command);
    if (request.failed)
        return fail_memory(error);
    int fd = exec->socket->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (const struct sockaddr *)address, sizeof *address) < 0 ||
        send(fd, request.data, request.size, MSG_NOSIGNAL) < 0)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot reach kubectl's proxy");
    while (!text_ends(buffer_text(headers), "\r\n\r\n")) {
        char byte;
        ssize_t size = recv(fd, &byte, 1, MSG_DONTWAIT);
        if (!goes_on(exec, size, POLLIN) || (size > 0 && !buffer_append(headers, &byte, 1)))
            return api_explain(exec->pod->cluster, PURPOSE, 0, "the exec did not open", error);
    }
    return CELLKEEP_OK;
}

static cellkeep_status upgrade(struct exec *exec, const json_t *command, cellkeep_error **error)
{
    for (int64_t deadline = exec->deadline;; close_descriptor(&exec->socket->fd)) {
        AUTO_BUFFER headers = BUFFER(16 * KIB);
        exec->deadline = clock_now() + API_PATIENCE;
        TRY(ask_to_upgrade(exec, command, &headers, error));
        const char *text = buffer_text(&headers);
        if (text_starts(text, "HTTP/1.1 101"))
            return CELLKEEP_OK;
        if (!api_await_retry(status_of(text), retry_after(text), deadline, exec->pod->abandoned))
            return explain_refusal(exec, text, error);
    }
}

static bool receive(struct exec *exec, struct buffer *part, size_t wanted)
{
    char *room = buffer_reserve(part, wanted);
    for (size_t got = 0; room && got < wanted;) {
        ssize_t size = websocket_receive(exec->socket, room + got, wanted - got);
        if (!goes_on(exec, size, POLLIN))
            return false;
        got += size > 0 ? (size_t)size : 0;
    }
    if (room)
        buffer_resize(part, wanted);
    return room;
}

static bool read_part(struct exec *exec, struct buffer *part)
{
    AUTO_BUFFER size = BUFFER(KIB);
    return receive(exec, &size, NUMBER_SIZE) && receive(exec, part, packet_number(size.data));
}

static bool send_all(struct exec *exec, const char *data, size_t size)
{
    for (size_t at = 0; at < size;) {
        ssize_t sent = websocket_send(exec->socket, data + at, size - at);
        if (!goes_on(exec, sent, POLLOUT))
            return false;
        at += sent > 0 ? (size_t)sent : 0;
    }
    return true;
}

static bool write_part(struct exec *exec, const char *data, size_t size)
{
    AUTO_BUFFER header = BUFFER(KIB);
    packet_add_number(&header, (uint32_t)size);
    return !header.failed && send_all(exec, header.data, header.size) && send_all(exec, data, size);
}

/* The image does not know the Pod's user, who needs a home for pip and for caches. */
static void complete_env(json_t *env, const struct buffer *greeting)
{
    json_auto_t *whole = json_object();
    const char *entry = buffer_text(greeting), *end = entry + greeting->size;
    while ((entry += strlen(entry) + 1) < end)
        environment_put(whole, entry);
    container_allow_installing(whole, true);
    json_object_update_missing(env, whole);
}

static cellkeep_status explain_end(const struct exec *exec, cellkeep_error **error)
{
    AUTO_BUFFER phrase = BUFFER(4 * KIB);
    const char *complaints = buffer_text(&exec->socket->complaints);
    if (!pod_explain_end(exec->pod, &phrase))
        buffer_add(&phrase, "did not answer");
    return fail(error, CELLKEEP_UNAVAILABLE, "the Pod %s while starting%s%s", buffer_text(&phrase),
                *complaints ? "\n" : "", complaints);
}

cellkeep_status exec_ask(struct pod *pod, const json_t *command, struct buffer *answer,
                         cellkeep_error **error)
{
    CLEANUP(websocket_close) struct websocket socket = websocket_new(-1);
    struct exec exec = {pod, &socket, clock_now() + API_PATIENCE};
    TRY(upgrade(&exec, command, error));
    return read_part(&exec, answer) ? CELLKEEP_OK : explain_end(&exec, error);
}

cellkeep_status exec_supervisor(struct pod *pod, json_t *env, struct websocket *socket,
                                cellkeep_error **error)
{
    struct exec exec = {pod, socket, clock_now() + API_PATIENCE};
    json_auto_t *command =
        manifest_command(pod->python, "kubernetes/boot.py", INNER_OWN_DIR, HOLD_SECONDS);
    TRY(upgrade(&exec, command, error));
    AUTO_BUFFER greeting = BUFFER(4 * MIB);
    if (!read_part(&exec, &greeting))
        return explain_end(&exec, error);
    if (!text_equals(buffer_text(&greeting), NODE_MACHINE))
        return fail(error, CELLKEEP_UNSUPPORTED,
                    "the Pod's node has the processor type %.40s, and " OTHER_PROCESSOR,
                    buffer_text(&greeting));
    complete_env(env, &greeting);
    AUTO_BUFFER entries = BUFFER(8 * MIB);
    const char *name;
    json_t *value;
    json_object_foreach(env, name, value) {
        buffer_printf(&entries, "%s=", name);
        packet_add_text(&entries, json_string_value(value));
    }
    if (entries.failed)
        return fail_memory(error);
    const struct embedded_file *program = embedded_find("/cellkeep-supervisor");
    return write_part(&exec, entries.data, entries.size) &&
                   write_part(&exec, program->data, embedded_size(program))
               ? CELLKEEP_OK
               : explain_end(&exec, error);
}

#include "executors/places/container/docker/attachment.h"

#include "executors/places/container/docker/explain.h"
#include "support/clock.h"
#include "support/json.h"
#include "support/text.h"

#include <errno.h>
#include <poll.h>

/* Nothing that is awaited here is slow work for the engine. */
#define PATIENCE (30 * SECOND)

/* libcurl would cut a plain connection's bytes into small pieces, to no purpose. */
ssize_t attachment_send(struct attachment *attachment, const char *data, size_t size)
{
    const struct dial *dial = attachment->dial;
    if (!dial->endpoint.tls.is_on)
        return send(attachment->fd, data, size, MSG_DONTWAIT | MSG_NOSIGNAL);
    return libcurl_send(dial->handle, data, size);
}

ssize_t attachment_receive(struct attachment *attachment, char *data, size_t size)
{
    const struct dial *dial = attachment->dial;
    if (!dial->endpoint.tls.is_on)
        return recv(attachment->fd, data, size, MSG_DONTWAIT);
    return libcurl_receive(dial->handle, data, size);
}

/* libcurl makes the connection, but cannot hand over one that it has upgraded. */
cellkeep_status attachment_connect(struct attachment *attachment, struct engine *engine,
                                   cellkeep_error **error)
{
    const struct libcurl *curl = engine->curl;
    attachment_close(attachment);
    struct dial *dial = attachment->dial = dial_new(curl, &engine->endpoint);
    if (!dial)
        return fail_memory(error);
    dial->is_for_stream = dial->was_answered = true;
    curl->easy_setopt(dial_prepare(dial, "/"), CURLOPT_CONNECT_ONLY, 1L);
    CURLcode code = dial_perform(dial, PATIENCE, &engine->abandoned);
    if (code == CURLE_OK)
        code = curl->easy_getinfo(dial->handle, CURLINFO_ACTIVESOCKET, &attachment->fd);
    return code == CURLE_OK ? CELLKEEP_OK : explain_no_answer(dial, code, error);
}

void attachment_close(struct attachment *attachment)
{
    dial_free(attachment->dial);
    *attachment = (struct attachment){.fd = -1};
}

/* Byte by byte, so as to take nothing that is the stream's. */
static bool read_byte(struct attachment *attachment, struct engine *engine, char *byte)
{
    for (int64_t give_up = clock_now() + PATIENCE; !engine->abandoned && clock_now() < give_up;) {
        ssize_t size = attachment_receive(attachment, byte, 1);
        if (size >= 0 || errno != EAGAIN)
            return size > 0;
        poll(&(struct pollfd){attachment->fd, POLLIN}, 1, LOOK_UP_EVERY_MS);
    }
    attachment->is_silent = true;
    return false;
}

/* Podman creates a container's process at the attach, so this is where it says what is wrong. */
static cellkeep_status explain_refusal(struct attachment *attachment, const char *headers,
                                       cellkeep_error **error)
{
    char body[4 * KIB];
    ssize_t size = attachment_receive(attachment, body, sizeof body);
    json_auto_t *answer = json_read(body, size > 0 ? (size_t)size : 0, NULL);
    const char *message = json_text_or(answer, "message", headers);
    return fail(error, CELLKEEP_UNAVAILABLE, "cannot attach to the container: %.*s",
                (int)strcspn(message, "\r"), message);
}

cellkeep_status attachment_join(struct attachment *attachment, struct engine *engine,
                                const char *container, cellkeep_error **error)
{
    const char *host = strstr(engine->endpoint.url, "://") + strlen("://");
    int host_size = (int)strcspn(host, "/");
    AUTO_FREE char *upgrade = text_format(
        "POST %s/v%s/containers/%s/attach?stream=1&stdin=1&stdout=1&stderr=1 HTTP/1.1\r\n"
        "Host: %.*s\r\nConnection: Upgrade\r\nUpgrade: tcp\r\nContent-Length: 0\r\n\r\n",
        host + host_size, engine->api, container, host_size, host);
    if (!upgrade)
        return fail_memory(error);
    if (attachment_send(attachment, upgrade, strlen(upgrade)) != (ssize_t)strlen(upgrade))
        return explain_no_answer(attachment->dial, CURLE_SEND_ERROR, error);
    AUTO_BUFFER headers = BUFFER(16 * KIB);
    for (char byte; !text_ends(buffer_text(&headers), "\r\n\r\n");)
        if (!read_byte(attachment, engine, &byte) || !buffer_append(&headers, &byte, 1))
            return explain_no_answer(attachment->dial, CURLE_RECV_ERROR, error);
    if (!text_starts(headers.data, "HTTP/1.1 101") && !text_starts(headers.data, "HTTP/1.1 200"))
        return explain_refusal(attachment, headers.data, error);
    return CELLKEEP_OK;
}

bool attachment_await_output(struct attachment *attachment, struct engine *engine,
                             struct buffer *complaints)
{
    struct multiplex *multiplex = &attachment->multiplex;
    multiplex->complaints = complaints;
    for (char byte; !multiplex_is_at_output(multiplex) && read_byte(attachment, engine, &byte);)
        multiplex_unwrap(multiplex, &byte, 1);
    multiplex->complaints = NULL;
    return multiplex_is_at_output(multiplex);
}

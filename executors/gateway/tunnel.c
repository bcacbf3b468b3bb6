#include "executors/gateway/tunnel.h"

#include "executors/gateway/onward.h"
#include "stream/pump.h"
#include "support/waiting.h"

#include <string.h>
#include <sys/epoll.h>

#define ESTABLISHED "HTTP/1.1 200 Connection established\r\n\r\n"
/* A client that has closed its side may have gone, or may wait for a slow answer. */
#define HALF_CLOSED_PATIENCE (4 * CLIENT_PATIENCE)

enum {
    CLIENT,
    SERVER
};

/* The way through a proxy that is itself behind TLS. */
struct secure_way {
    struct pump_way base;
    const struct onward *onward;
    /* libcurl may hold bytes that the socket no longer shows. */
    bool may_have_more;
};

static ssize_t secure_send(struct pump_way *base, const char *data, size_t size)
{
    return libcurl_send(((struct secure_way *)base)->onward->handle, data, size);
}

static ssize_t secure_receive(struct pump_way *base, char *data, size_t size)
{
    struct secure_way *way = (struct secure_way *)base;
    ssize_t got = libcurl_receive(way->onward->handle, data, size);
    way->may_have_more = got > 0;
    return got;
}

static struct pollfd wait_for(const struct pump *pump, int end)
{
    uint32_t wanted = pump_events(pump, end);
    short events = (short)((wanted & EPOLLIN ? POLLIN : 0) | (wanted & EPOLLOUT ? POLLOUT : 0));
    return (struct pollfd){events ? pump->ends[end].fd : -1, events};
}

static void carry(struct client *client, const struct onward *onward, int server)
{
    struct secure_way secure = {{secure_send, secure_receive}, onward};
    CLEANUP(pump_free) struct pump pump = pump_new(client->fd, server);
    if (onward->proxy && strncasecmp(onward->proxy, "https:", strlen("https:")) == 0)
        pump.ends[SERVER].way = &secure.base;
    buffer_append(&pump.ends[SERVER].unwritten, client->input.data, client->input.size);
    buffer_free(&client->input);
    while (pump_advance(&pump)) {
        struct pollfd waits[] = {
            wait_for(&pump, CLIENT), wait_for(&pump, SERVER), {client->stop, POLLIN}};
        int64_t deadline =
            pump.ends[SERVER].is_written ? clock_now() + HALF_CLOSED_PATIENCE : NEVER;
        bool has_more = secure.may_have_more && waits[SERVER].events & POLLIN;
        poll_until(waits, COUNT(waits), has_more ? 0 : deadline);
        if (waits[COUNT(waits) - 1].revents || clock_now() >= deadline)
            return;
    }
}

void tunnel_serve(struct client *client, const struct target *target, bool is_proxy)
{
    CLEANUP(onward_close) struct onward onward;
    CURLcode code =
        onward_open(&onward, client, target, NULL) ? onward_perform(&onward) : CURLE_OUT_OF_MEMORY;
    curl_socket_t server = CURL_SOCKET_BAD;
    if (code == CURLE_OK)
        code = onward.curl->easy_getinfo(onward.handle, CURLINFO_ACTIVESOCKET, &server);
    if (server != CURL_SOCKET_BAD) {
        if (!is_proxy || client_write(client, ESTABLISHED, strlen(ESTABLISHED)))
            carry(client, &onward, server);
    } else if (is_proxy) {
        AUTO_BUFFER reason = BUFFER(2 * KIB);
        int status = onward_explain(&onward, code, &reason);
        client_answer(client, status, buffer_text(&reason));
    }
}

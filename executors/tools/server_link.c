#include "executors/tools/server_link.h"

#include "support/json.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#define READ_SIZE (64 * KIB)
#define LOG_SIZE (2 * KIB)

struct server_link server_link_new(struct loop *loop)
{
    return (struct server_link){.loop = loop,
                                .program = NO_HOST_PROGRAM,
                                .in = BUFFER(MAX_MESSAGE_SIZE + READ_SIZE),
                                .out = BUFFER(4 * MAX_MESSAGE_SIZE),
                                .log = BUFFER(LOG_SIZE)};
}

cellkeep_status server_link_open(struct server_link *link, const json_t *server,
                                 cellkeep_error **error)
{
    buffer_free(&link->log);
    *link = server_link_new(link->loop);
    return host_program_start(&link->program, json_text_or(server, "folder", "/"),
                              json_object_get(server, "argv"), json_object_get(server, "env"),
                              error);
}

static void watch(struct server_link *link, bool is_wanted)
{
    const int descriptors[] = {link->program.input, link->program.output, link->program.errors};
    const uint32_t wanted[] = {link->out.size ? EPOLLOUT : 0, EPOLLIN, EPOLLIN};
    for (size_t i = 0; i < COUNT(descriptors); i++) {
        uint32_t events = is_wanted && !link->has_ended ? wanted[i] : 0;
        if (events != link->watched[i])
            loop_watch(link->loop, descriptors[i], events);
        link->watched[i] = events;
    }
}

void server_link_rest(struct server_link *link)
{
    watch(link, false);
}

void server_link_close(struct server_link *link)
{
    if (!link->program.pid)
        return;
    server_link_rest(link);
    host_program_forget(&link->program, link->has_ended);
    buffer_free(&link->in);
    buffer_free(&link->out);
}

/* What a server that has closed its input was to get is dropped. Its end is seen by reading. */
static void flush(struct server_link *link)
{
    if (!link->out.size)
        return;
    ssize_t size = send(link->program.input, link->out.data + link->sent,
                        link->out.size - link->sent, MSG_NOSIGNAL);
    link->sent += size > 0 ? (size_t)size : 0;
    if (link->sent == link->out.size || (size < 0 && errno != EAGAIN)) {
        buffer_free(&link->out);
        link->sent = 0;
    }
}

void server_link_send(struct server_link *link, json_t *message)
{
    json_auto_t *whole = message;
    json_object_set_new(whole, "jsonrpc", json_string("2.0"));
    if (link->out.failed || !json_write(&link->out, whole, JSON_COMPACT) ||
        !buffer_add(&link->out, "\n"))
        link->out.failed = true;
    else
        flush(link);
    loop_again(link->loop);
}

void server_link_advance(struct server_link *link)
{
    char chunk[READ_SIZE];
    if (!link->out.failed)
        flush(link);
    if (link->taken) {
        buffer_drop_front(&link->in, link->taken);
        link->searched -= link->taken;
        link->taken = 0;
    }
    ssize_t size = read(link->program.output, chunk, sizeof chunk);
    if (size > 0 && !link->in.failed)
        buffer_append(&link->in, chunk, (size_t)size);
    link->has_ended = size == 0;
    if ((size = read(link->program.errors, chunk, sizeof chunk)) > 0)
        buffer_keep_tail(&link->log, chunk, (size_t)size);
    watch(link, true);
}

json_t *server_link_take(struct server_link *link)
{
    const char *text = buffer_text(&link->in);
    for (const char *end;
         (end = memchr(text + link->searched, '\n', link->in.size - link->searched));) {
        const char *line = text + link->taken;
        link->taken = link->searched = (size_t)(end + 1 - text);
        /* Some print without a newline, straight before a message. */
        const char *start = memchr(line, '{', (size_t)(end - line));
        json_t *message = start ? json_read(start, (size_t)(end - start), NULL) : NULL;
        if (message)
            return message;
    }
    link->searched = link->in.size;
    return NULL;
}

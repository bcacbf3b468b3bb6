#include "servers/mcp/transport.h"

#include "support/bell.h"
#include "support/waiting.h"

#include <errno.h>
#include <string.h>

/* A client that is this far behind in reading is not read from. */
#define MAX_BACKLOG (256 * MIB)
#define MAX_OUTBOX (2 * GIB)
#define PATIENCE_AT_EXIT_MS 1000

static void send_line(struct mcp_client *client, struct buffer *text, bool is_answer)
{
    (void)is_answer;
    buffer_add(text, "\n");
    outbox_add(&((struct mcp_server *)client)->outbox, text);
}

static bool is_behind(struct mcp_client *client)
{
    return ((struct mcp_server *)client)->outbox.backlog;
}

static void serve_line(void *client, const struct lines *line)
{
    const char *text = buffer_text(&line->text), *outline = buffer_text(&line->outline);
    if (line->text.failed)
        mcp_refuse(client, outline, RPC_INVALID_REQUEST, "the message is over 100 MiB", "");
    else if (strspn(text, " \t\r") < line->text.size)
        mcp_serve_text(client, text, line->text.size, outline);
}

void mcp_server_init(struct mcp_server *server, struct sessions *sessions, const char *owner,
                     int bell)
{
    static const struct mcp_transport transport = {.send = send_line, .is_behind = is_behind};
    *server = (struct mcp_server){
        .client = {.transport = &transport, .sessions = sessions, .owner = owner, .id_prefix = ""},
        .lines = LINES(MAX_LINE_SIZE),
    };
    inbox_init(&server->inbox, serve_line, &server->client);
    outbox_init(&server->outbox, MAX_OUTBOX, bell);
}

void mcp_server_receive(struct mcp_server *server, const char *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        done += lines_feed(&server->lines, data + done, size - done);
        if (server->lines.complete)
            inbox_add(&server->inbox, lines_take(&server->lines));
    }
}

void mcp_server_stop(struct mcp_server *server)
{
    inbox_close(&server->inbox);
    sessions_stop(server->client.sessions);
}

void mcp_server_free(struct mcp_server *server)
{
    lines_free(&server->lines);
    outbox_free(&server->outbox);
}

/* False at the end of the input. */
static bool read_requests(struct mcp_server *server)
{
    char chunk[64 * KIB];
    ssize_t size = read(STDIN_FILENO, chunk, sizeof chunk);
    if (size < 0)
        return errno == EINTR || errno == EAGAIN;
    mcp_server_receive(server, size ? chunk : "\n", size ? (size_t)size : 1);
    return size > 0;
}

static void serve(struct mcp_server *server, int bell, int stop_fd)
{
    enum {
        INPUT,
        OUTPUT,
        BELL,
        STOP
    };
    while (outbox_send(&server->outbox, STDOUT_FILENO)) {
        size_t backlog = server->outbox.backlog;
        struct pollfd sources[] = {
            [INPUT] = {backlog < MAX_BACKLOG ? STDIN_FILENO : -1, POLLIN},
            [OUTPUT] = {backlog ? STDOUT_FILENO : -1, POLLOUT},
            [BELL] = {bell, POLLIN},
            [STOP] = {stop_fd, POLLIN},
        };
        poll_until(sources, COUNT(sources), NEVER);
        if (sources[BELL].revents)
            bell_clear(bell);
        if (sources[STOP].revents || (sources[INPUT].revents && !read_requests(server)))
            return;
    }
}

cellkeep_status mcp_serve_stdio(struct sessions *sessions, int stop_fd, cellkeep_error **error)
{
    AUTO_CLOSE int bell = bell_new();
    if (bell < 0)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot make an event loop");
    struct mcp_server server;
    mcp_server_init(&server, sessions, SOLE_OWNER, bell);
    serve(&server, bell, stop_fd);
    mcp_server_stop(&server);
    outbox_send_all(&server.outbox, STDOUT_FILENO, PATIENCE_AT_EXIT_MS);
    mcp_server_free(&server);
    return CELLKEEP_OK;
}

#include "servers/mcp/transport.h"

#include "servers/mcp/server.h"
#include "support/bell.h"
#include "support/waiting.h"

#include <errno.h>

/* A client that is this far behind in reading is not read from. */
#define MAX_BACKLOG (256 * MIB)
#define PATIENCE_AT_EXIT_MS 1000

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

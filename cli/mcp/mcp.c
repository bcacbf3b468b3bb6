#include "cli/arguments.h"
#include "cli/mcp/server.h"
#include "cli/report.h"
#include "cli/signals.h"
#include "cli/verbs.h"
#include "cli/waiting.h"
#include "support/handles.h"

#include <errno.h>

#define DEFAULT_MAX_SESSIONS 8
/* A client that is this far behind in reading is not read from. */
#define MAX_BACKLOG (256 * MIB)
#define FAREWELL_MS 1000

static const struct usage usage = {
    .synopsis = "mcp [OPTIONS]",
    .about =
        "Serves the Model Context Protocol on stdin and stdout, so that an agent can run code.\n"
        "The options apply to every session. A call can shorten --timeout, and loosen nothing.",
    .flags =
        (const struct flag[]){
            {"max-sessions", "COUNT", "how many sessions may be open at once (8)"},
            {0},
        },
    .executor_flags = true,
};

static cellkeep_status read_session_limit(const struct arguments *arguments, size_t *limit,
                                          cellkeep_error **error)
{
    /* A second session would reach the same kernel, or want the same container. */
    bool single = cellkeep_options_is_set(arguments->options, CELLKEEP_OPTION_CONNECTION_FILE) ||
                  cellkeep_options_is_set(arguments->options, CELLKEEP_OPTION_CONTAINER_NAME);
    const char *text = arguments_value(arguments, "max-sessions");
    *limit = single ? 1 : DEFAULT_MAX_SESSIONS;
    if (!text)
        return CELLKEEP_OK;
    char *rest;
    *limit = strtoul(text, &rest, 10);
    if (*rest || *limit < 1 || *limit > MAX_SESSIONS)
        return fail(error, CELLKEEP_INVALID, "--max-sessions takes 1 to %d, not '%s'", MAX_SESSIONS,
                    text);
    if (single && *limit > 1)
        return fail(error, CELLKEEP_INVALID,
                    "--connection-file and --container-name allow only one session");
    return CELLKEEP_OK;
}

static cellkeep_status check_options(const cellkeep_options *options, cellkeep_error **error)
{
    if (cellkeep_options_flag(options, CELLKEEP_OPTION_ALLOW_INPUT))
        return fail(error, CELLKEEP_INVALID,
                    "--allow-input does not go with mcp: nobody could answer");
    AUTO(cellkeep_executor) *trial = cellkeep_executor_new(options, error);
    return trial ? CELLKEEP_OK : CELLKEEP_INVALID;
}

/* False at the end of the input. */
static bool read_requests(struct server *server)
{
    char chunk[64 * KIB];
    ssize_t size = read(STDIN_FILENO, chunk, sizeof chunk);
    if (size < 0)
        return errno == EINTR || errno == EAGAIN;
    server_receive(server, size ? chunk : "\n", size ? (size_t)size : 1);
    return size > 0;
}

static void serve(struct server *server)
{
    enum {
        INPUT,
        OUTPUT,
        SIGNALS,
        SESSIONS
    };
    struct pollfd watched[SESSIONS + MAX_SESSIONS];
    for (;;) {
        int64_t due = sessions_advance(&server->sessions);
        if (!outbox_flush(&server->outbox, STDOUT_FILENO, 0))
            return;
        size_t backlog = outbox_waiting(&server->outbox);
        watched[INPUT] = (struct pollfd){backlog < MAX_BACKLOG ? STDIN_FILENO : -1, POLLIN};
        watched[OUTPUT] = (struct pollfd){backlog ? STDOUT_FILENO : -1, POLLOUT};
        watched[SIGNALS] = (struct pollfd){signals_fd(), POLLIN};
        for (size_t i = 0; i < server->sessions.count; i++)
            watched[SESSIONS + i] =
                (struct pollfd){mcp_session_fd(server->sessions.all[i]), POLLIN};
        poll_until(watched, SESSIONS + server->sessions.count, due);
        if (signals_stopping() || (watched[INPUT].revents && !read_requests(server)))
            return;
    }
}

int verb_mcp(int argc, char **argv)
{
    AUTO_ARGUMENTS arguments = {0};
    if (!arguments_parse(&arguments, &usage, argc, argv))
        return arguments.exit_code;
    AUTO(cellkeep_error) *error = NULL;
    size_t limit;
    if (read_session_limit(&arguments, &limit, &error) != CELLKEEP_OK ||
        check_options(arguments.options, &error) != CELLKEEP_OK)
        return report_error(error);

    signals_catch();
    struct server server;
    server_init(&server, arguments.options, limit);
    serve(&server);
    sessions_close(&server.sessions);
    outbox_flush(&server.outbox, STDOUT_FILENO, FAREWELL_MS);
    server_free(&server);
    return 0;
}

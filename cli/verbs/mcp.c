#include "cli/arguments.h"
#include "cli/report.h"
#include "cli/signals.h"
#include "cli/verbs/verbs.h"
#include "servers/mcp/server.h"
#include "support/handles.h"
#include "support/waiting.h"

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
            {"pool", "COUNT", "how many sessions to keep started ahead of need (0)"},
            {0},
        },
    .executor_flags = true,
};

/* Leaves `*count` as it is if the flag was not given. */
static cellkeep_status read_count(const struct arguments *arguments, const char *name, size_t least,
                                  size_t *count, cellkeep_error **error)
{
    const char *text = arguments_value(arguments, name);
    if (!text)
        return CELLKEEP_OK;
    char *rest;
    *count = strtoul(text, &rest, 10);
    if (rest == text || *rest || *count < least || *count > MAX_SESSIONS)
        return fail(error, CELLKEEP_INVALID, "--%s takes %zu to %d, not '%s'", name, least,
                    MAX_SESSIONS, text);
    return CELLKEEP_OK;
}

static cellkeep_status read_counts(const struct arguments *arguments, size_t *limit, size_t *ahead,
                                   cellkeep_error **error)
{
    /* A second session would reach the same kernel, or want the same container. */
    bool single = cellkeep_options_is_set(arguments->options, CELLKEEP_OPTION_CONNECTION_FILE) ||
                  cellkeep_options_is_set(arguments->options, CELLKEEP_OPTION_CONTAINER_NAME);
    *limit = single ? 1 : DEFAULT_MAX_SESSIONS;
    *ahead = 0;
    TRY(read_count(arguments, "max-sessions", 1, limit, error));
    TRY(read_count(arguments, "pool", 0, ahead, error));
    if (single && *limit + *ahead > 1)
        return fail(error, CELLKEEP_INVALID,
                    "--connection-file and --container-name allow only one session, and no pool");
    return CELLKEEP_OK;
}

static cellkeep_pool *make_pool(cellkeep_options *options, size_t size, cellkeep_error **error)
{
    /* Where an executor would work in the current folder, a pool would make a temporary one. */
    bool works_here = !cellkeep_options_is_set(options, CELLKEEP_OPTION_WORK_DIR) &&
                      !cellkeep_options_flag(options, CELLKEEP_OPTION_TEMPORARY_WORK_DIR) &&
                      !cellkeep_options_flag(options, CELLKEEP_OPTION_DOCKER);
    if (works_here && cellkeep_options_set_text(options, CELLKEEP_OPTION_WORK_DIR, ".", error))
        return NULL;
    return cellkeep_pool_new(options, size, error);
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
    AUTO(cellkeep_pool) *pool = NULL;
    size_t limit, ahead;
    if (read_counts(&arguments, &limit, &ahead, &error) != CELLKEEP_OK ||
        check_options(arguments.options, &error) != CELLKEEP_OK ||
        (ahead && !(pool = make_pool(arguments.options, ahead, &error))))
        return report_error(error);

    signals_catch();
    struct server server;
    server_init(&server, arguments.options, limit);
    server.sessions.pool = pool;
    serve(&server);
    sessions_close(&server.sessions);
    outbox_flush(&server.outbox, STDOUT_FILENO, FAREWELL_MS);
    server_free(&server);
    return 0;
}

#include "servers/http/server.h"

#include "servers/http/exposure.h"
#include "servers/http/listener.h"
#include "support/bell.h"
#include "support/handles.h"
#include "support/waiting.h"

#include <sodium.h>
#include <sys/param.h>
#include <sys/resource.h>

/* While the server stops, how often it looks whether work has ended. */
#define LOOK_INTERVAL (10 * MILLISECOND)
/* For the last responses, and for the last lines of the log. */
#define PATIENCE_AT_EXIT_MS 1000

struct bells {
    int reload, stop, log;
};

static cellkeep_status load_tokens(struct http_server *server, cellkeep_error **error)
{
    tokens_watch_begin(&server->tokens_watch, server->settings->tokens_file);
    return owners_load(&server->owners, error);
}

static void reload(struct http_server *server)
{
    AUTO(cellkeep_error) *error = NULL;
    if (load_tokens(server, &error) != CELLKEEP_OK)
        server->settings->notice("the tokens stay as they were: %s", cellkeep_error_message(error));
    else
        server->settings->notice("read the tokens again: %zu", server->owners.tokens->count);
}

/* Sends the log and heeds signals, for one wait at most. False once it is told to stop. */
static bool attend(struct http_server *server, const struct bells *bells, int64_t deadline)
{
    enum {
        RELOAD,
        STOP,
        LOG,
        OUTPUT
    };
    struct outbox *lines = &server->journal.lines;
    outbox_send(lines, STDOUT_FILENO);
    struct pollfd sources[] = {
        [RELOAD] = {server->is_draining ? -1 : bells->reload, POLLIN},
        [STOP] = {bells->stop, POLLIN},
        [LOG] = {bells->log, POLLIN},
        [OUTPUT] = {lines->backlog ? STDOUT_FILENO : -1, POLLOUT},
    };
    poll_until(sources, COUNT(sources), deadline);
    for (size_t i = 0; i < OUTPUT; i++)
        if (sources[i].revents)
            bell_clear(sources[i].fd);
    if (sources[RELOAD].revents)
        reload(server);
    return !sources[STOP].revents;
}

static bool has_requests(struct http_server *server)
{
    return server->owners.totals[LIMIT_CONNECTIONS].used;
}

static bool has_work(struct http_server *server)
{
    return has_requests(server) || owners_count_busy_sessions(&server->owners);
}

static void attend_while(bool (*condition)(struct http_server *), struct http_server *server,
                         const struct bells *bells, double seconds)
{
    int64_t deadline = clock_now() + (int64_t)(seconds * SECOND);
    while (condition(server) && clock_now() < deadline &&
           attend(server, bells, MIN(deadline, clock_now() + LOOK_INTERVAL)))
        continue;
}

static cellkeep_status run(struct http_server *server, const struct bells *bells,
                           cellkeep_error **error)
{
    const struct http_settings *settings = server->settings;
    if (settings->session_header)
        chats_mark_beginning(&settings->sessions.store);
    TRY(load_tokens(server, error));
    if (!server->owners.tokens->count)
        return fail(error, CELLKEEP_INVALID, "%s has no line of OWNER TOKEN",
                    settings->tokens_file);
    TRY(exposure_check(settings, error));
    AUTO(cellkeep_error) *cause = NULL;
    struct MHD_Daemon *daemon = listener_start(server, &cause);
    if (!daemon)
        return fail_with(error, &cause);
    while (attend(server, bells, server->tokens_watch.next_look)) {
        if (tokens_watch_has_changed(&server->tokens_watch))
            reload(server);
        owners_sweep(&server->owners);
    }

    server->is_draining = true;
    settings->notice("stopping; work under way has %g s to end", settings->drain_timeout);
    attend_while(has_work, server, bells, settings->drain_timeout);
    owners_stop(&server->owners);
    attend_while(has_requests, server, bells, PATIENCE_AT_EXIT_MS / 1000.0);
    microhttpd.stop_daemon(daemon);
    outbox_send_all(&server->journal.lines, STDOUT_FILENO, PATIENCE_AT_EXIT_MS);
    return CELLKEEP_OK;
}

cellkeep_status http_serve(const struct http_settings *settings, int reload_bell, int stop_bell,
                           cellkeep_error **error)
{
    TRY(microhttpd_load(error));
    AUTO_CLOSE int log_bell = bell_new();
    if (log_bell < 0 || sodium_init() < 0)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot start the server");
    /* Each session takes a score of descriptors, and each request a few. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    struct http_server server = {.settings = settings};
    owners_init(&server.owners, settings);
    journal_init(&server.journal, log_bell);
    cellkeep_status status = run(&server, &(struct bells){reload_bell, stop_bell, log_bell}, error);
    owners_free(&server.owners);
    journal_free(&server.journal);
    return status;
}

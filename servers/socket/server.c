#include "servers/socket/server.h"

#include "cli/signals.h"
#include "support/handles.h"
#include "support/waiting.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>

#define ACCEPT_PAUSE (100 * MILLISECOND)
#define STARTER_FD 3

static int64_t earlier(int64_t time, int64_t other)
{
    return time < other ? time : other;
}

/* Frees what has ended, and returns when the rest next needs attention. */
static int64_t advance(struct server *server)
{
    int64_t now = clock_now(), wake = server->accept_at > now ? server->accept_at : NEVER;
    for (struct caller **link = &server->callers, *caller; (caller = *link);) {
        bool is_done =
            !caller->session && (!peer_backlog(&caller->peer) || now >= caller->dismiss_at);
        if (is_done || caller->peer.ended || caller->peer.broken) {
            *link = caller->next;
            caller_free(caller);
        } else {
            link = &caller->next;
            wake = earlier(wake, caller->session ? NEVER : caller->dismiss_at);
        }
    }
    for (struct session *session = server->sessions; session; session = session->next) {
        if (signals_stopping())
            session_stop(session);
        wake = earlier(wake, session_advance(session));
    }
    for (struct session **link = &server->sessions, *session; (session = *link);) {
        if (session->phase == SESSION_ENDED) {
            *link = session->next;
            session_free(session);
            wake = now;
        } else {
            link = &session->next;
        }
    }
    return server->sessions || server->callers ? wake : now;
}

static void watch(struct buffer *sources, int fd, int events)
{
    buffer_append(sources, &(struct pollfd){fd, (short)events}, sizeof(struct pollfd));
}

static void accept_caller(struct session *session)
{
    int fd = address_accept(&session->listener);
    if (fd >= 0)
        caller_new(session, fd);
    else if (errno != EAGAIN && errno != EACCES)
        session->server->accept_at = clock_now() + ACCEPT_PAUSE;
}

static void serve_round(struct server *server)
{
    int64_t wake = advance(server);
    /* What is made during the round goes in front of these, so the lists keep in step. */
    struct caller *callers = server->callers;
    struct session *sessions = server->sessions;
    AUTO_BUFFER sources = BUFFER(GIB);
    for (struct caller *caller = callers; caller; caller = caller->next) {
        bool has_more = peer_backlog(&caller->peer) || caller->is_exporting;
        watch(&sources, caller->peer.fd, has_more ? POLLIN | POLLOUT : POLLIN);
    }
    for (struct session *session = sessions; session; session = session->next) {
        watch(&sources, session->executor ? cellkeep_executor_fd(session->executor) : -1, POLLIN);
        watch(&sources, clock_now() >= server->accept_at ? session->listener.fd : -1, POLLIN);
    }
    watch(&sources, signals_stopping() ? -1 : signals_fd(), POLLIN);
    if (sources.failed)
        return;
    struct pollfd *source = (struct pollfd *)sources.data;
    poll_until(source, sources.size / sizeof *source, wake);

    for (struct caller *caller = callers; caller; caller = caller->next)
        if (source++->revents)
            caller_serve(caller);
    for (struct session *session = sessions; session; session = session->next, source += 2) {
        if (source[0].revents)
            session_dispatch(session);
        if (source[1].revents && session->listener.fd >= 0)
            accept_caller(session);
    }
}

/* Lets go of the starter's terminal and pipes, on which a shell or an agent would wait. */
static bool detach(int fd)
{
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int standard = STDIN_FILENO; standard <= STDERR_FILENO; standard++)
        if (dup2(nothing, standard) < 0)
            return false;
    close_descriptor(&nothing);
    if (setsid() < 0 || (fd != STARTER_FD && dup3(fd, STARTER_FD, O_CLOEXEC) < 0))
        return false;
    closefrom(STARTER_FD + 1);
    return true;
}

static void serve(const char *name, const cellkeep_options *options, double idle_timeout)
{
    signals_catch();
    struct server server = {0};
    AUTO(cellkeep_error) *error = NULL;
    cellkeep_executor *executor = cellkeep_executor_new(options, &error);
    struct session *session = executor ? session_new(&server, name, idle_timeout, &error) : NULL;
    if (!session) {
        struct caller starter = {.peer = peer_new(STARTER_FD)};
        caller_fail(&starter, error);
        peer_close(&starter.peer);
        cellkeep_executor_free(executor);
        return;
    }
    session->executor = executor;
    if (!(session->holder = caller_new(session, STARTER_FD)))
        session_stop(session);
    while (server.sessions || server.callers)
        serve_round(&server);
}

cellkeep_status server_spawn(const char *name, const cellkeep_options *options, double idle_timeout,
                             int *fd, cellkeep_error **error)
{
    int pair[2] = {-1, -1};
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair);
    AUTO_CLOSE int ours = pair[0];
    AUTO_CLOSE int theirs = pair[1];
    pid_t child = ours < 0 ? -1 : fork();
    if (child < 0)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot start the session's process");
    if (child == 0) {
        if (detach(theirs))
            serve(name, options, idle_timeout);
        exit(EXIT_SUCCESS);
    }
    *fd = take_descriptor(&ours);
    return CELLKEEP_OK;
}

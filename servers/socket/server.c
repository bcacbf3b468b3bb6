#include "servers/socket/server.h"

#include "servers/socket/replies.h"
#include "servers/socket/service.h"
#include "support/bell.h"
#include "support/handles.h"
#include "support/waiting.h"

struct session_settings socket_session_settings(const cellkeep_options *options)
{
    return (struct session_settings){
        .options = options,
        .max_sessions = SIZE_MAX,
        .max_calls = SIZE_MAX,
        .keeps_saved_names = true,
        .record =
            {
                .open_file = address_private_file,
                .max_results = CELLKEEP_MAX_DOCUMENT_SIZE,
                .max_code = 2 * CELLKEEP_MAX_DOCUMENT_SIZE,
                .limits_count_all = true,
                /* About what an entry's header takes in the file. */
                .entry_cost = 64,
            },
    };
}

static void refuse_starter(int fd, const cellkeep_error *error)
{
    struct peer starter;
    peer_init(&starter, fd, -1);
    reply_error(&starter, error);
    peer_flush(&starter);
    peer_close(&starter);
}

static void await_end(struct services *services, int stop_fd)
{
    struct pollfd sources[] = {{services->all_ended, POLLIN}, {stop_fd, POLLIN}};
    while (!sources[0].revents) {
        poll_until(sources, COUNT(sources), NEVER);
        if (sources[1].revents) {
            sessions_stop(services->sessions);
            sources[1].fd = -1;
        }
    }
    sessions_stop(services->sessions);
}

void socket_serve(const char *name, const struct session_settings *settings, int starter_fd,
                  int stop_fd)
{
    AUTO(cellkeep_error) *error = NULL;
    AUTO_CLOSE int all_ended = bell_new();
    if (all_ended < 0)
        fail_errno(&error, CELLKEEP_UNAVAILABLE, "cannot make an event loop");
    AUTO(sessions) *sessions = error ? NULL : sessions_new(settings, &error);
    struct services services = {.sessions = sessions, .all_ended = all_ended};
    if (sessions && service_open_first(&services, name, starter_fd, &error) == CELLKEEP_OK)
        await_end(&services, stop_fd);
    else
        refuse_starter(starter_fd, error);
}

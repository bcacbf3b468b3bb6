#include "cli/background.h"

#include "cli/session_flags.h"
#include "cli/signals.h"
#include "servers/socket/server.h"
#include "support/cleanup.h"

#include <fcntl.h>
#include <sys/socket.h>

#define STARTER_FD 3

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

cellkeep_status background_start(const char *name, const struct session_settings *settings, int *fd,
                                 cellkeep_error **error)
{
    int pair[2] = {-1, -1};
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair);
    AUTO_CLOSE int ours = pair[0];
    AUTO_CLOSE int theirs = pair[1];
    pid_t child = ours < 0 ? -1 : fork();
    if (child < 0)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot start the session's process");
    if (child == 0) {
        if (detach(theirs)) {
            signals_catch();
            socket_serve(name, settings, STARTER_FD, signals_fd());
        }
        exit(session_flags_exit_code());
    }
    *fd = take_descriptor(&ours);
    return CELLKEEP_OK;
}

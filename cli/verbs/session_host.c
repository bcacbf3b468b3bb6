/* Serves a named session for the program at the other end of stdin, a socket. Its first frame has
 * the options and the tools, which on a command line other users could read. */
#include "cli/verbs/session_host.h"

#include "cli/arguments.h"
#include "cli/report.h"
#include "cli/signals.h"
#include "servers/socket/replies.h"
#include "servers/socket/server.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/waiting.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

static const struct usage usage = {
    .synopsis = "session host NAME",
    .about = "Serves a session for the program that has started it, as Executor(name=) does.",
    .flags = (const struct flag[]){{0}},
    .least_operands = 1,
    .most_operands = 1,
};

static cellkeep_status read_options(const struct socket_frame *opening, cellkeep_options *options,
                                    cellkeep_error **error)
{
    /* Names and values, each with a NUL after it, since a path need not be UTF-8. */
    const char *end = opening->body + opening->size;
    for (const char *name = opening->body, *value; name < end; name = value + strlen(value) + 1) {
        if ((value = name + strlen(name) + 1) >= end)
            return fail(error, CELLKEEP_INVALID, "the option %s has no value", name);
        TRY(cellkeep_options_parse(options, name, value, error));
    }
    cellkeep_options_hold_server_calls(options, frame_flag(opening, "holds_server_calls"));
    return CELLKEEP_OK;
}

/* The program sends nothing more until it has the reply. */
static bool hear_opening(int fd, cellkeep_options *options)
{
    struct peer program;
    peer_init(&program, fd, -1);
    AUTO_FRAME opening = {0};
    while (!peer_take(&program, &opening) && !program.ended) {
        poll_until(&(struct pollfd){fd, POLLIN}, 1, NEVER);
        peer_fill(&program);
    }
    AUTO(cellkeep_error) *error = NULL;
    bool is_heard = opening.type && read_options(&opening, options, &error) == CELLKEEP_OK;
    if (error)
        reply_error(&program, error);
    else
        peer_queue(&program, "aside", NULL, "null", strlen("null"));
    outbox_send_all(&program.out, fd, -1);
    program.fd = -1;
    peer_close(&program);
    return is_heard;
}

int session_host(int argc, char **argv)
{
    AUTO_ARGUMENTS arguments = {0};
    if (!arguments_parse(&arguments, &usage, argc, argv))
        return arguments.exit_code;
    struct stat status;
    if (fstat(STDIN_FILENO, &status) < 0 || !S_ISSOCK(status.st_mode))
        return report_usage("'session host' is for programs; use 'cellkeep session start'");
    AUTO(cellkeep_options) *options = cellkeep_options_new();
    AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    if (!options || dup2(nothing, STDIN_FILENO) < 0 || fcntl(fd, F_SETFL, O_NONBLOCK) < 0 ||
        !hear_opening(fd, options))
        return EXIT_FAILURE;
    struct session_settings settings = socket_session_settings(options);
    signals_catch();
    socket_serve(arguments_operand(&arguments, 0), &settings, take_descriptor(&fd), signals_fd());
    return 0;
}

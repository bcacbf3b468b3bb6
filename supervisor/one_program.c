#include "supervisor/one_program.h"

#include "stream/protocol.h"
#include "supervisor/processes.h"
#include "support/clock.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* Twice this, and a stop is still under a second. */
#define TIME_TO_END (350 * MILLISECOND)

void one_program_take_descriptors(void)
{
    dup2(FIRST_ENCLOSED_DESCRIPTOR, STDOUT_FILENO);
    dup2(FIRST_ENCLOSED_DESCRIPTOR + 1, STDERR_FILENO);
}

static _Noreturn void become(const char *folder, char **argv)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    bool has_entered = chdir(folder) == 0;
    if (has_entered)
        execvp(argv[0], argv);
    dprintf(STDERR_FILENO, "cannot %s %s: %s\n", has_entered ? "run" : "enter",
            has_entered ? argv[0] : folder, strerror(errno));
    _exit(127);
}

/* Collects any child that has ended, and tells whether the program has. */
static bool reap(pid_t program)
{
    bool has_ended = false;
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG | __WALL)) > 0;)
        has_ended |= pid == program;
    return has_ended;
}

void one_program_run(int owner, const char *folder, char **argv)
{
    sigset_t heeded;
    sigemptyset(&heeded);
    sigaddset(&heeded, SIGCHLD);
    sigaddset(&heeded, SIGTERM);
    sigprocmask(SIG_SETMASK, &heeded, NULL);
    for (int number = 1; number < SIGRTMIN; number++)
        signal(number, SIG_DFL);
    struct pollfd sources[] = {{signalfd(-1, &heeded, SFD_CLOEXEC | SFD_NONBLOCK), POLLIN},
                               {STDIN_FILENO, POLLRDHUP},
                               {owner, POLLIN}};
    pid_t program = fork();
    if (program == 0)
        become(folder, argv);

    int64_t ending_since = NEVER;
    bool has_been_told = false;
    while (program > 0 && !reap(program)) {
        bool is_ending = ending_since != NEVER;
        poll(sources, is_ending ? 1 : COUNT(sources), is_ending ? 10 : -1);
        struct signalfd_siginfo caught;
        bool is_stopped =
            read(sources[0].fd, &caught, sizeof caught) > 0 && caught.ssi_signo == SIGTERM;
        if (!is_ending && (is_stopped || sources[1].revents || sources[2].revents)) {
            /* A child of the owner may still hold the other end. */
            shutdown(STDIN_FILENO, SHUT_RD);
            ending_since = clock_now();
        }
        if (clock_now() - 2 * TIME_TO_END > ending_since)
            break;
        if (clock_now() - TIME_TO_END > ending_since && !has_been_told) {
            kill(-program, SIGTERM);
            has_been_told = true;
        }
    }
    processes_kill_all(false);
    reap(program);
}

/* Keeps a Python kernel alive through a SIGTERM from outside.
 *
 * systemd stops a service by sending that to each of its processes at once, and the kernel must
 * outlive it for the server to save the session. A handler written in Python could not tell who
 * sent the signal. Like the library for checkpoints, this takes libc from whoever loads it. */
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Call it again whenever code may have put the default action back. Code's own handler stays. */
__attribute__((visibility("default"))) void termination_shield(void);

static void on_termination(int number, siginfo_t *details, void *context)
{
    (void)context;
    /* A kernel leads its session. The processes that code forks from it have this handler too. */
    long self = syscall(SYS_getpid);
    if (syscall(SYS_getsid, 0) == self && details->si_pid != self &&
        (details->si_pid == 0 || details->si_pid != syscall(SYS_getppid)))
        return;
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    syscall(SYS_kill, self, number);
}

void termination_shield(void)
{
    struct sigaction present,
        shield = {.sa_sigaction = on_termination, .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    if (sigaction(SIGTERM, NULL, &present) == 0 && present.sa_handler == SIG_DFL)
        sigaction(SIGTERM, &shield, NULL);
}

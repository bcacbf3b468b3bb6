#include "executors/places/docker/helper.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#define BUSY_PROGRAM_MS 100

pid_t helper_start(const char *program, const char *const *argv, int stream, int complaints)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    /* When a whole service is told to stop, its server still needs the link to save a session. */
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, stream, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, stream, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, complaints, STDERR_FILENO);
    pid_t pid;
    int failure, waited = 0;
    /* A child that another thread began as the program was written holds it until its own exec. */
    while ((failure = posix_spawnp(&pid, program, &actions, &attributes, (char *const *)argv,
                                   environ)) == ETXTBSY &&
           waited++ < BUSY_PROGRAM_MS)
        usleep(1000);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    errno = failure;
    return failure ? 0 : pid;
}

void helper_end(pid_t *pid)
{
    /* Only a child that has not been collected is sure to still have its pid. */
    if (*pid > 0 && waitpid(*pid, NULL, WNOHANG) == 0 && kill(*pid, SIGKILL) == 0)
        while (waitpid(*pid, NULL, 0) < 0 && errno == EINTR)
            continue;
    *pid = 0;
}

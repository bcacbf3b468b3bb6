#include "support/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#define BUSY_PROGRAM_MS 100

static void add_descriptors(posix_spawn_file_actions_t *actions, const struct spawning *how)
{
    posix_spawn_file_actions_adddup2(actions, how->stream, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(actions, how->stream, STDOUT_FILENO);
    if (how->complaints >= 0)
        posix_spawn_file_actions_adddup2(actions, how->complaints, STDERR_FILENO);
    else
        posix_spawn_file_actions_addopen(actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    for (int i = 0; i < how->passed_count; i++)
        posix_spawn_file_actions_adddup2(actions, how->passed[i], STDERR_FILENO + 1 + i);
}

static void set_attributes(posix_spawnattr_t *attributes, const struct spawning *how)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    /* When a whole service is told to stop, its server still needs its helpers to save sessions. */
    if (how->is_detached)
        sigaddset(&blocked, SIGTERM);
    posix_spawnattr_setsigmask(attributes, &blocked);
    posix_spawnattr_setflags(attributes,
                             POSIX_SPAWN_SETSIGMASK | (how->is_detached ? POSIX_SPAWN_SETSID : 0));
}

int spawn_program(pid_t *pid, const struct spawning *how)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    add_descriptors(&actions, how);
    set_attributes(&attributes, how);
    int failure, waited = 0;
    /* A child that another thread began as the program was written holds it until its own exec. */
    while ((failure = posix_spawnp(pid, how->program, &actions, &attributes, how->argv,
                                   how->envp ? how->envp : environ)) == ETXTBSY &&
           waited++ < BUSY_PROGRAM_MS)
        usleep(1000);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

void spawn_end(pid_t *pid)
{
    /* Only a child that has not been collected is sure to still have its pid. */
    if (*pid > 0 && waitpid(*pid, NULL, WNOHANG) == 0 && kill(*pid, SIGKILL) == 0)
        while (waitpid(*pid, NULL, 0) < 0 && errno == EINTR)
            continue;
    *pid = 0;
}

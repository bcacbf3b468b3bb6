#include "executors/places/host_supervisor.h"

#include "executors/places/supervisor_program.h"
#include "support/files.h"
#include "support/json.h"
#include "support/remove.h"
#include "support/text.h"
#include "support/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* A socket's path holds 107 bytes, of which ours below the temporary folder take under 50. */
#define LONGEST_TMPDIR 56

static const char *temporary_root(void)
{
    const char *root = path_from_env("TMPDIR");
    bool usable = root && *root == '/' && strlen(root) <= LONGEST_TMPDIR &&
                  !text_find_invalid(root, strlen(root)) && access(root, W_OK | X_OK) == 0;
    return usable ? root : "/tmp";
}

static int spawn(pid_t *pid, int program, int stream, char *const *argv, char *const *envp)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", program);
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, stream, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, stream, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    /* Its own session keeps it out of reach of the terminal, and of a kill of the caller's group.
     */
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    int failure = posix_spawn(pid, path, &actions, &attributes, argv, envp);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

static cellkeep_status start_supervisor(struct keeper *keeper, const json_t *env,
                                        cellkeep_error **error)
{
    json_auto_t *entries = json_array();
    AUTO_FREE char **envp = calloc(json_object_size(env) + 1, sizeof *envp);
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)env, name, value) {
        size_t index = json_array_size(entries);
        if (!envp || !json_add_raw(entries, "%s=%s", name, json_string_value(value)))
            return fail_memory(error);
        envp[index] = (char *)json_string_value(json_array_get(entries, index));
    }
    char owner[16];
    snprintf(owner, sizeof owner, "%d", (int)getpid());
    char *argv[] = {"cellkeep-supervisor", "host", owner, keeper->folder, NULL};

    int ends[2];
    if (keeper->program < 0)
        keeper->program = program_acquire();
    if (keeper->program < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot start the supervisor");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    if ((errno = spawn(&keeper->pid, keeper->program, theirs, argv, envp)))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot start the supervisor");
    keeper->fd = take_descriptor(&ours);
    return CELLKEEP_OK;
}

struct keeper *keeper_new(const json_t *env, struct keeper *parent, cellkeep_error **error)
{
    char token[13];
    text_random(token, sizeof token);
    struct keeper *keeper = malloc(sizeof *keeper);
    if (!keeper)
        return fail_memory(error), NULL;
    *keeper = (struct keeper){.users = 1, .program = -1, .fd = -1, .lifeline = -1};
    keeper->folder = text_format("%s/cellkeep-%s", temporary_root(), token);
    if (!keeper->folder)
        return fail_memory(error), keeper_free(keeper);
    /* The supervisor comes first, so that the folder never exists without someone to remove it. */
    cellkeep_status status = start_supervisor(keeper, env, error);
    if (status == CELLKEEP_OK && mkdir(keeper->folder, 0700) < 0)
        status = fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot make %s", keeper->folder);
    if (status != CELLKEEP_OK)
        return keeper_free(keeper);
    keeper->parent = parent ? keeper_share(parent) : NULL;
    return keeper;
}

static void *reap(void *pid)
{
    while (waitpid((pid_t)(intptr_t)pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    return NULL;
}

/* Nobody may wait for a supervisor that is slow to end, yet it must not stay a zombie. */
static void reap_later(pid_t pid)
{
    pthread_t thread;
    if (pid > 0 && waitpid(pid, NULL, WNOHANG) == 0 &&
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        thread_start(&thread, reap, (void *)(intptr_t)pid))
        pthread_detach(thread);
}

cellkeep_status keeper_respawn(struct keeper *keeper, const json_t *env, cellkeep_error **error)
{
    /* Only a child that has not been collected is sure to still have its pid. */
    if (keeper->pid > 0 && waitpid(keeper->pid, NULL, WNOHANG) == 0) {
        kill(keeper->pid, SIGKILL);
        reap_later(keeper->pid);
    }
    keeper->pid = 0;
    close_descriptor(&keeper->fd);
    return start_supervisor(keeper, env, error);
}

void keeper_tell(const struct keeper *keeper, struct packet request, const void *payload)
{
    struct iovec parts[] = {{&request, sizeof request}, {(void *)payload, request.size}};
    sendmsg(keeper->fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = COUNT(parts)},
            MSG_NOSIGNAL | MSG_DONTWAIT);
}

void keeper_keep_folder(struct keeper *keeper)
{
    keeper->keeps_folder = true;
    keeper_tell(keeper, (struct packet){REQUEST_KEEP_FOLDERS}, NULL);
}

struct keeper *keeper_share(struct keeper *keeper)
{
    keeper->users++;
    return keeper;
}

bool keeper_release(struct keeper *keeper)
{
    if (--keeper->users > 0)
        return false;
    /* Unlike close, shutdown works even if a fork of the caller holds a copy. */
    if (keeper->lifeline >= 0)
        shutdown(keeper->lifeline, SHUT_RDWR);
    shutdown(keeper->fd, SHUT_WR);
    /* Code may have stopped it. */
    if (keeper->pid > 0)
        kill(keeper->pid, SIGCONT);
    return true;
}

bool keeper_has_finished(struct keeper *keeper)
{
    char unwanted[16 * KIB];
    ssize_t size = recv(keeper->fd, unwanted, sizeof unwanted, MSG_DONTWAIT);
    if (size > 0 || (size < 0 && (errno == EAGAIN || errno == EINTR)))
        return false;
    /* The stream ends as the supervisor exits, so this is no real wait. */
    while (keeper->pid > 0 && waitpid(keeper->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    keeper->pid = 0;
    /* There is nothing left to remove unless the supervisor was killed. */
    if (!keeper->keeps_folder)
        remove_tree(keeper->folder);
    return true;
}

struct keeper *keeper_free(struct keeper *keeper)
{
    struct keeper *parent = keeper->parent;
    close_descriptor(&keeper->fd);
    close_descriptor(&keeper->lifeline);
    if (keeper->program >= 0)
        program_release();
    reap_later(keeper->pid);
    free(keeper->folder);
    free(keeper);
    return parent;
}

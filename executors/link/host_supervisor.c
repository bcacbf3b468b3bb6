#include "executors/link/host_supervisor.h"

#include "executors/link/supervisor_program.h"
#include "stream/packet.h"
#include "support/files.h"
#include "support/json.h"
#include "support/remove.h"
#include "support/spawn.h"
#include "support/text.h"
#include "support/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* A socket's path holds 107 bytes, of which ours below the temporary folder take under 50. */
#define LONGEST_TMPDIR 56
#define TOKEN_DIGITS 12
#define OWN_WORDS 4

static const char *temporary_root(void)
{
    const char *root = path_from_env("TMPDIR");
    bool usable = root && *root == '/' && strlen(root) <= LONGEST_TMPDIR &&
                  !text_find_invalid(root, strlen(root)) && access(root, W_OK | X_OK) == 0;
    return usable ? root : "/tmp";
}

static int spawn(pid_t *pid, int program, int stream, char *const *argv, char *const *envp,
                 const int *passed, int passed_count)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", program);
    return spawn_program(pid, &(struct spawning){path, argv, envp, stream, -1, passed, passed_count,
                                                 .is_detached = true});
}

int host_supervisor_spawn(pid_t *pid, int program, int stream, char *const *argv, char *const *envp)
{
    return spawn(pid, program, stream, argv, envp, NULL, 0);
}

/* It goes by copies of the descriptors, clear of the numbers that they are moved to. */
int host_supervisor_spawn_with(pid_t *pid, int program, int stream, char *const *argv,
                               const json_t *env, const int *descriptors, int count)
{
    json_auto_t *entries = json_array();
    AUTO_FREE char **envp = calloc(json_object_size(env) + 1, sizeof *envp);
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)env, name, value) {
        size_t index = json_array_size(entries);
        if (!envp || !json_add_raw(entries, "%s=%s", name, json_string_value(value)))
            return ENOMEM;
        envp[index] = (char *)json_string_value(json_array_get(entries, index));
    }
    if (!count)
        return spawn(pid, program, stream, argv, envp, NULL, 0);
    const int clear = FIRST_ENCLOSED_DESCRIPTOR + ENCLOSED_DESCRIPTORS;
    AUTO_CLOSE int moved_program = fcntl(program, F_DUPFD_CLOEXEC, clear);
    int passed[ENCLOSED_DESCRIPTORS], failure = moved_program < 0 ? errno : 0;
    for (int i = 0; i < count; i++)
        if ((passed[i] = fcntl(descriptors[i], F_DUPFD_CLOEXEC, clear)) < 0)
            failure = errno;
    if (!failure)
        failure = spawn(pid, moved_program, stream, argv, envp, passed, count);
    for (int i = 0; i < count; i++)
        close_descriptor(&passed[i]);
    return failure;
}

static cellkeep_status start_supervisor(struct host_supervisor *supervisor, const json_t *env,
                                        const struct enclosure *enclosure, cellkeep_error **error)
{
    char owner[16];
    snprintf(owner, sizeof owner, "%d", (int)getpid());
    char *argv[OWN_WORDS + ENCLOSED_WORDS + 1] = {"cellkeep-supervisor", "host", owner,
                                                  supervisor->folder};
    for (size_t i = 0; enclosure && i < ENCLOSED_WORDS; i++)
        argv[OWN_WORDS + i] = enclosure->argv[i];

    int ends[2];
    if (supervisor->program < 0 && (supervisor->program = program_acquire(error)) < 0)
        return CELLKEEP_UNAVAILABLE;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot start the supervisor");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    errno = host_supervisor_spawn_with(&supervisor->pid, supervisor->program, theirs, argv, env,
                                       enclosure ? enclosure->descriptors : NULL,
                                       enclosure ? ENCLOSED_DESCRIPTORS : 0);
    if (errno)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot start the supervisor");
    supervisor->fd = take_descriptor(&ours);
    return CELLKEEP_OK;
}

/* It has neither its folder nor its process yet. */
static struct host_supervisor *named(const char *token)
{
    struct host_supervisor *supervisor = malloc(sizeof *supervisor);
    if (!supervisor)
        return NULL;
    *supervisor = (struct host_supervisor){
        .users = 1, .program = -1, .fd = -1, .former_fd = -1, .lifeline = -1, .work_dir = -1};
    supervisor->folder = text_format("%s/cellkeep-%s", temporary_root(), token);
    return supervisor->folder ? supervisor : host_supervisor_free(supervisor);
}

static struct host_supervisor *make(const json_t *env, const struct enclosure *enclosure,
                                    struct host_supervisor *parent, cellkeep_error **error)
{
    char token[TOKEN_DIGITS + 1];
    text_random(token, sizeof token);
    struct host_supervisor *supervisor = named(token);
    if (!supervisor) {
        fail_memory(error);
        return NULL;
    }
    /* The supervisor comes first, so that the folder never exists without someone to remove it. */
    cellkeep_status status = start_supervisor(supervisor, env, enclosure, error);
    if (status == CELLKEEP_OK && mkdir(supervisor->folder, 0700) < 0)
        status = fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot make %s", supervisor->folder);
    if (status != CELLKEEP_OK)
        return host_supervisor_free(supervisor);
    supervisor->parent = parent ? host_supervisor_share(parent) : NULL;
    if (parent)
        parent->children++;
    return supervisor;
}

struct host_supervisor *host_supervisor_new(const json_t *env, struct host_supervisor *parent,
                                            cellkeep_error **error)
{
    return make(env, NULL, parent, error);
}

struct host_supervisor *host_supervisor_new_enclosing(const struct enclosure *enclosure,
                                                      struct host_supervisor *parent,
                                                      cellkeep_error **error)
{
    return make(NULL, enclosure, parent, error);
}

struct host_supervisor *host_supervisor_new_at(const json_t *env, const char *token)
{
    bool is_token = strspn(token, "0123456789abcdef") == TOKEN_DIGITS && !token[TOKEN_DIGITS];
    struct host_supervisor *supervisor = is_token ? named(token) : NULL;
    if (!supervisor)
        return NULL;
    /* Here the folder comes first: a supervisor would remove it even if it were another's. */
    if (mkdir(supervisor->folder, 0700) < 0)
        return host_supervisor_free(supervisor);
    if (start_supervisor(supervisor, env, NULL, NULL) == CELLKEEP_OK)
        return supervisor;
    rmdir(supervisor->folder);
    return host_supervisor_free(supervisor);
}

const char *host_supervisor_token(const struct host_supervisor *supervisor)
{
    return strrchr(supervisor->folder, '-') + 1;
}

const char *host_supervisor_find_token(const char *work_dir)
{
    const char *dash = strrchr(work_dir, '-');
    bool is_ours =
        dash &&
        text_starts(dash - MIN(dash - work_dir, (ptrdiff_t)strlen("/cellkeep")), "/cellkeep-") &&
        strspn(dash + 1, "0123456789abcdef") == TOKEN_DIGITS &&
        text_equals(dash + 1 + TOKEN_DIGITS, "/work");
    return is_ours ? dash + 1 : NULL;
}

static void *reap(void *pid)
{
    while (waitpid((pid_t)(intptr_t)pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    return NULL;
}

void reap_later(pid_t pid)
{
    pthread_t thread;
    if (pid > 0 && waitpid(pid, NULL, WNOHANG) == 0 &&
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        thread_start(&thread, reap, (void *)(intptr_t)pid))
        pthread_detach(thread);
}

cellkeep_status host_supervisor_respawn(struct host_supervisor *supervisor, const json_t *env,
                                        cellkeep_error **error)
{
    /* Only a child that has not been collected is sure to still have its pid. */
    if (supervisor->pid > 0 && waitpid(supervisor->pid, NULL, WNOHANG) == 0) {
        kill(supervisor->pid, SIGKILL);
        reap_later(supervisor->pid);
    }
    supervisor->pid = 0;
    close_descriptor(&supervisor->fd);
    return start_supervisor(supervisor, env, NULL, error);
}

cellkeep_status host_supervisor_enclose(struct host_supervisor *supervisor, const json_t *env,
                                        const struct enclosure *enclosure, cellkeep_error **error)
{
    struct host_supervisor before = {.pid = supervisor->pid, .fd = supervisor->fd};
    TRY(start_supervisor(supervisor, env, enclosure, error));
    host_supervisor_keep_folder(&before);
    shutdown(before.fd, SHUT_WR);
    close_descriptor(&supervisor->former_fd);
    supervisor->former_fd = before.fd;
    reap_later(before.pid);
    return CELLKEEP_OK;
}

cellkeep_status host_supervisor_revive(struct host_supervisor *supervisor, const json_t *env,
                                       cellkeep_error **error)
{
    if (supervisor->pid > 0 && waitpid(supervisor->pid, NULL, WNOHANG) == 0)
        return CELLKEEP_OK;
    supervisor->pid = 0;
    return host_supervisor_respawn(supervisor, env, error);
}

bool host_supervisor_tell(const struct host_supervisor *supervisor, struct packet request)
{
    AUTO_BUFFER bytes = BUFFER(CHUNK_SIZE);
    packet_write(&bytes, request);
    errno = ENOBUFS;
    return !bytes.failed && send(supervisor->fd, bytes.data, bytes.size,
                                 MSG_NOSIGNAL | MSG_DONTWAIT) == (ssize_t)bytes.size;
}

void host_supervisor_keep_folder(struct host_supervisor *supervisor)
{
    supervisor->keeps_folder = true;
    host_supervisor_tell(supervisor, (struct packet){REQUEST_KEEP_FOLDERS});
}

struct host_supervisor *host_supervisor_share(struct host_supervisor *supervisor)
{
    supervisor->users++;
    return supervisor;
}

bool host_supervisor_release(struct host_supervisor *supervisor)
{
    if (--supervisor->users > 0)
        return false;
    /* Unlike close, shutdown works even if a fork of the caller holds a copy. */
    if (supervisor->lifeline >= 0)
        shutdown(supervisor->lifeline, SHUT_RDWR);
    shutdown(supervisor->fd, SHUT_WR);
    /* Code may have stopped it. */
    if (supervisor->pid > 0)
        kill(supervisor->pid, SIGCONT);
    return true;
}

static bool stream_has_ended(const struct host_supervisor *supervisor)
{
    char unwanted[CHUNK_SIZE];
    ssize_t size = recv(supervisor->fd, unwanted, sizeof unwanted, MSG_DONTWAIT);
    return size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR);
}

static void collect(void *data)
{
    struct host_supervisor *supervisor = data;
    int status = -1;
    while (supervisor->pid > 0 && waitpid(supervisor->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    supervisor->pid = 0;
    /* Unless it was killed it has removed the folder, whose name a resumed session may have now. */
    if (status != 0 && !supervisor->keeps_folder)
        remove_tree(supervisor->folder);
}

bool host_supervisor_await(struct host_supervisor *supervisor, struct loop *loop, int64_t deadline)
{
    if (supervisor->fd >= 0) {
        bool has_ended = stream_has_ended(supervisor);
        if (!has_ended && !loop_due(loop, deadline)) {
            loop_watch(loop, supervisor->fd, EPOLLIN);
            return false;
        }
        loop_watch(loop, supervisor->fd, 0);
        close_descriptor(&supervisor->fd);
        if (has_ended)
            task_start(&supervisor->removal, loop, collect, supervisor);
    }
    return task_has_ended(&supervisor->removal);
}

struct host_supervisor *host_supervisor_free(struct host_supervisor *supervisor)
{
    struct host_supervisor *parent = supervisor->parent;
    if (parent)
        parent->children--;
    if (supervisor->watcher)
        supervisor->free_watcher(supervisor->watcher);
    close_descriptor(&supervisor->fd);
    close_descriptor(&supervisor->former_fd);
    close_descriptor(&supervisor->lifeline);
    close_descriptor(&supervisor->work_dir);
    if (supervisor->program >= 0)
        program_release();
    reap_later(supervisor->pid);
    free(supervisor->folder);
    free(supervisor);
    return parent;
}

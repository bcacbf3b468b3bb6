/* A private folder, and a supervisor on the host that removes it, and all that ran under it, when
 * the last executor that uses it lets go or this process dies. */
#pragma once

#include "stream/protocol.h"
#include "support/task.h"

#include <jansson.h>
#include <stdatomic.h>
#include <sys/types.h>

struct host_supervisor {
    atomic_uint users;
    /* How many of those are supervisors that have it as their parent. */
    atomic_uint children;
    /* Short enough for sockets, and mode 0700. */
    char *folder;
    bool keeps_folder;
    int program;
    pid_t pid;
    /* The stream to the supervisor. */
    int fd;
    /* That to the one it replaced, which would end without reading on if it could not write. */
    int former_fd;
    /* A container's or sandbox's lifeline, which must last as long; or -1. */
    int lifeline;
    /* The supervisor in the sandbox's or the isolated fork's namespaces; or 0. */
    pid_t enclosed;
    /* An isolated fork's work directory, if it has no path on the host; or -1. */
    int work_dir;
    /* How many isolated forks below it have been allowed processes. */
    size_t isolated_forks;
    /* The one under which this one's processes run; or NULL. */
    struct host_supervisor *parent;
    /* Holds the container or sandbox to its limits, for as long; or NULL. */
    struct watcher *watcher;
    void (*free_watcher)(struct watcher *watcher);
    /* Removes the folder, if the supervisor did not live to. */
    struct task removal;
};

/* `env` is the supervisor's environment, an object of strings, and so that of all it starts. */
struct host_supervisor *host_supervisor_new(const json_t *env, struct host_supervisor *parent,
                                            cellkeep_error **error);
/* The same, but its folder is named by `token`, which is untrusted. NULL if that cannot be. */
struct host_supervisor *host_supervisor_new_at(const json_t *env, const char *token);
const char *host_supervisor_token(const struct host_supervisor *supervisor);
/* Where the token is in the path of a temporary work directory. NULL for any other path. */
const char *host_supervisor_find_token(const char *work_dir);
/* Replaces a supervisor that was killed or does not answer, and keeps the folder. */
cellkeep_status host_supervisor_respawn(struct host_supervisor *supervisor, const json_t *env,
                                        cellkeep_error **error);
#define ENCLOSED_WORDS 8

/* A program, and its descriptors from 0 on. */
struct enclosure {
    char *argv[ENCLOSED_WORDS];
    int descriptors[ENCLOSED_DESCRIPTORS];
};

/* Replaces the supervisor with one that runs this program, with no environment. So the program
 * cannot outlive this process, or see the folder removed. The one before ends all that ran under
 * it. */
cellkeep_status host_supervisor_enclose(struct host_supervisor *supervisor, const json_t *env,
                                        const struct enclosure *enclosure, cellkeep_error **error);
/* One that runs this program from the start, before its folder is there. */
struct host_supervisor *host_supervisor_new_enclosing(const struct enclosure *enclosure,
                                                      struct host_supervisor *parent,
                                                      cellkeep_error **error);
/* As host_supervisor_respawn, only if it has ended. */
cellkeep_status host_supervisor_revive(struct host_supervisor *supervisor, const json_t *env,
                                       cellkeep_error **error);
/* Sends a short request to a supervisor that no stream is talking to. False, with errno, if it has
 * ended or does not read. */
bool host_supervisor_tell(const struct host_supervisor *supervisor, struct packet request);
/* Leaves the folder in place at the end. The same holds as for host_supervisor_tell. */
void host_supervisor_keep_folder(struct host_supervisor *supervisor);
struct host_supervisor *host_supervisor_share(struct host_supervisor *supervisor);
/* True for the last user, who has now told it to clean up, and must await and free it. */
bool host_supervisor_release(struct host_supervisor *supervisor);
/* Call in each round. True once the released supervisor has finished, or is past the deadline. */
bool host_supervisor_await(struct host_supervisor *supervisor, struct loop *loop, int64_t deadline);
/* Runs the supervisor's program in a session of its own, on `stream`. Returns an errno. */
int host_supervisor_spawn(pid_t *pid, int program, int stream, char *const *argv,
                          char *const *envp);
/* The same, with an object of strings as its environment, and with up to ENCLOSED_DESCRIPTORS more
 * descriptors, from FIRST_ENCLOSED_DESCRIPTOR on. */
int host_supervisor_spawn_with(pid_t *pid, int program, int stream, char *const *argv,
                               const json_t *env, const int *descriptors, int count);
/* Nobody may wait for a child that is slow to end, yet it must not stay a zombie. */
void reap_later(pid_t pid);
/* Returns the parent, still to be released. A supervisor that has not finished does so alone. */
struct host_supervisor *host_supervisor_free(struct host_supervisor *supervisor);

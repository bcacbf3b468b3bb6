/* A private folder, and a supervisor on the host that removes it, and all that ran under it, when
 * the last executor that uses it lets go or this process dies. */
#pragma once

#include "supervisor/common/protocol.h"
#include "support/error.h"

#include <jansson.h>
#include <stdatomic.h>
#include <sys/types.h>

struct keeper {
    atomic_uint users;
    /* Short enough for sockets, and mode 0700. */
    char *folder;
    bool keeps_folder;
    int program;
    pid_t pid;
    /* The stream to the supervisor. */
    int fd;
    /* A container's lifeline, which must last as long; or -1. */
    int lifeline;
    /* The keeper under whose supervisor this one's processes run; or NULL. */
    struct keeper *parent;
};

/* `env` is the supervisor's environment, an object of strings, and so that of all it starts. */
struct keeper *keeper_new(const json_t *env, struct keeper *parent, cellkeep_error **error);
/* Replaces a supervisor that was killed or does not answer, and keeps the folder. */
cellkeep_status keeper_respawn(struct keeper *keeper, const json_t *env, cellkeep_error **error);
/* Sends a short request to a supervisor that no link is talking to. */
void keeper_tell(const struct keeper *keeper, struct packet request, const void *payload);
/* Leaves the folder in place at the end. The same holds as for keeper_tell. */
void keeper_keep_folder(struct keeper *keeper);
struct keeper *keeper_share(struct keeper *keeper);
/* True for the last user, who has now told the supervisor to clean up, and must free the keeper. */
bool keeper_release(struct keeper *keeper);
/* Whether the released supervisor has finished. Until then, `fd` becomes readable on progress. */
bool keeper_has_finished(struct keeper *keeper);
/* Returns the parent, still to be released. A supervisor that has not finished does so alone. */
struct keeper *keeper_free(struct keeper *keeper);

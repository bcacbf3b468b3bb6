/* What an isolated fork is to see in place of its source's folders. This program is short-lived: it
 * frees nothing, and ends at its first failure. */
#pragma once

#include "stream/isolation_messages.h"
#include "support/buffer.h"

#include <sys/types.h>

/* Of two for one path, the later lies on top. */
enum part_kind {
    /* A mount of the source's that is left out of a copy, and put back on it, read-only. */
    PART_KEPT,
    PART_EMPTY,
    /* A private copy of what the source can write to. */
    PART_COPIED,
    PART_WORK,
    PART_RUN,
};

struct part {
    const char *path;
    enum part_kind kind;
    /* A mount that is attached nowhere yet; or -1. */
    int tree;
};

struct plan {
    pid_t source;
    const char *own_folder, *store, *ready_files, *work_folder;
    bool copies_writable, keeps_host;
    char **environment;

    /* The source's root, as its code sees it. */
    int root;
    /* The paths of its read-only mounts that do not yet pass new mounts on, each with its NUL. */
    struct buffer unshared;
    /* A folder comes before all that is in it. */
    struct part *parts;
    size_t count;
};

void plan_read(struct plan *plan);
/* Whether a part has just that path. */
bool plan_has_part(const struct plan *plan, const char *path);
/* Opens a path as O_PATH, and follows no link. */
int open_below(int root, const char *path);

/* Reports errno, and ends the process. */
_Noreturn void give_up(enum isolation_step step, const char *path);

static inline int require(long result, enum isolation_step step, const char *path)
{
    if (result < 0)
        give_up(step, path);
    return (int)result;
}

/* Gives up when out of memory. */
__attribute__((format(printf, 1, 2))) char *make_text(const char *format, ...);

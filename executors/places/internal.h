/* A place's insides, for this folder and the kinds of place below it. */
#pragma once

#include "executors/limits/limits.h"
#include "executors/link/link.h"
#include "executors/places/kernel_sockets.h"
#include "executors/places/network.h"
#include "executors/places/place.h"
#include "executors/workspace/file_undo.h"
#include "executors/workspace/life.h"

/* A kind has one task: to bring up a supervisor, and hand over a stream of bytes to it. */
struct place_kind {
    /* What holds before it is open. */
    struct place_traits traits;
    /* A phrase on what has not happened if it is slow to open. */
    const char *delay;

    /* Refuses options that cannot be right, without asking anyone. May be NULL. */
    cellkeep_status (*check)(const cellkeep_options *options, cellkeep_error **error);
    /* Called with the caller's folders ready, and again after PLACE_DOWN. It names the folders
     * with link_name_folders. It, or `advance`, calls stream_open or remote_open. */
    cellkeep_status (*open)(struct place *place, cellkeep_error **error);
    /* Called in each round until the stream is open. May be NULL. */
    cellkeep_status (*advance)(struct place *place, cellkeep_error **error);
    /* Gives up what open began and drops `state`; false if that takes more rounds. May be NULL. */
    bool (*abort)(struct place *place);
    /* Its supervisor's pid on this machine, or 0. NULL where limits need no watcher. */
    pid_t (*find_supervisor)(const struct place *place);
    /* As place_explain_loss, or NULL if it does not know. May be NULL. */
    const char *(*explain_loss)(const struct place *place);
};

/* kinds.c */
const struct place_kind *place_kind_for(const cellkeep_options *options);

struct place {
    const struct place_kind *kind;
    void *state;
    enum place_phase phase;
    /* For the closing phase that it is in. */
    int64_t deadline;

    struct link link;
    struct workspace *workspace;
    struct limits *limits;
    struct kernel_sockets kernel_sockets;
    struct network network;
    /* What its private folder is to be named by, if that name is free; or empty. */
    char wished_token[16];
    /* Lent, and kept while the place is closed. */
    struct place_listener *listeners;
    /* What fills the work directory of its latest fork, and the path that it failed at. */
    struct fork_filling {
        struct job job;
        struct buffer fault;
    } fork_filling;

    /* What its kind has found out. */
    bool is_preparing;
    char *container;
    char *image;
    json_t *env;
    /* Its processes take pids from this process's namespace too. */
    bool shares_pids;

    char *python;
    json_t *job_env;
    int pid_counter;
    /* The latest pid given out before the latest mark; 0 if unknown. */
    long marked_pid;

    struct job init;
    /* The end of what the place or its init command printed as it opened. */
    struct buffer log;
    bool is_initialised;
};

/* listening.c */
cellkeep_status listeners_start(struct place *place, cellkeep_error **error);
void listeners_stop(struct place *place);

/* The path that a temporary work directory is to have for code, if its own is another; or NULL. */
char *place_wished_work_dir(const struct place *place);

/* Gives a closed place its supervisor on the host, which it takes over, and the caller's folders.
 */
cellkeep_status place_furnish(struct place *place, struct host_supervisor *supervisor,
                              cellkeep_error **error);

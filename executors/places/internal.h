/* A place's insides, for this folder and the kinds of place below it. */
#pragma once

#include "executors/places/host_supervisor.h"
#include "executors/places/kernel_sockets.h"
#include "executors/places/limits/limits.h"
#include "executors/places/network/network.h"
#include "executors/places/place.h"
#include "executors/places/remote.h"
#include "executors/places/rules/protection.h"
#include "executors/places/stream.h"
#include "executors/places/workspace/workspace.h"

/* A kind has one task: to bring up a supervisor, and hand over a stream of bytes to it. */
struct place_kind {
    /* What holds before it is open. */
    struct place_traits traits;
    /* The short cut: both folders are the caller's own, and files and sockets bypass the stream. */
    bool shares_folders;
    /* Phrases: what it starts, and what has not happened if that is slow. */
    const char *started_thing;
    const char *delay;

    /* Refuses options that cannot be right, without asking anyone. May be NULL. */
    cellkeep_status (*check)(const cellkeep_options *options, cellkeep_error **error);
    /* Called with the caller's folders ready, and again after PLACE_DOWN. It names the folders
     * with workspace_set_folders. It, or `advance`, calls stream_open or place_open_link. */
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
    struct loop *loop;
    struct events *events;
    const cellkeep_options *options;

    enum place_phase phase;
    cellkeep_error *error;
    /* For the closing phase that it is in. */
    int64_t deadline;
    struct host_supervisor *host_supervisor;
    struct remote remote;
    struct stream stream;
    struct workspace workspace;
    struct protection protection;
    struct kernel_sockets kernel_sockets;
    struct network network;
    struct limits limits;
    /* Lent, and kept while the place is closed. */
    struct place_listener *listeners;

    /* What its kind has found out. */
    struct place_traits traits;
    bool shares_folders;
    /* Though not shared, it is a mount of the user's choosing there, and so is not copied. */
    bool has_work_dir_mounted;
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

/* Gives a closed place its supervisor on the host, which it takes over, and the caller's folders.
 */
cellkeep_status place_furnish(struct place *place, struct host_supervisor *supervisor,
                              cellkeep_error **error);

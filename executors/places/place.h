/* Where code runs. A kind of place has one task: to bring up a supervisor there and connect the
 * link to it. Spawning, signalling and waiting then work the same everywhere. */
#pragma once

#include "executors/model/event.h"
#include "executors/places/host_supervisor.h"
#include "executors/places/stream.h"
#include "kernel_client/connection.h"

enum place_phase {
    PLACE_CLOSED,
    PLACE_OPENING,
    PLACE_GREETING,
    PLACE_INITIALISING,
    PLACE_OPEN,
    /* Opening failed, or the supervisor has gone. The folders remain, and it can open again. */
    PLACE_DOWN,
    PLACE_ENDING,
    PLACE_RELEASING,
};

struct place;

struct place_ops {
    /* Called with the keeper and the folders ready, again after PLACE_DOWN. Sets the inner paths.
     */
    cellkeep_status (*open)(struct place *place, cellkeep_error **error);
    /* While opening: opens the link when it can. May be NULL. */
    cellkeep_status (*advance)(struct place *place, cellkeep_error **error);
    /* Gives up what open began and drops `state`; false if that takes more rounds. May be NULL. */
    bool (*abort)(struct place *place);
};

struct place {
    const struct place_ops *ops;
    void *state;
    struct loop *loop;
    struct events *events;
    const cellkeep_options *options;

    enum place_phase phase;
    /* Why it is down, if opening failed. */
    cellkeep_error *error;
    /* Busy with something, such as a pull, to which the start's deadline does not apply. */
    bool preparing;
    struct keeper *keeper;
    struct link link;

    /* Each on the host, and as the code sees it. The second pair is for sockets and helper files.
     */
    char *work_dir, *inner_work_dir;
    char *run_dir, *inner_run_dir;
    /* The environment that code gets there, as an object. */
    json_t *env;
    /* The session's interpreter, and what each job adds to `env` to put it first. */
    char *python;
    json_t *job_env;

    /* NULL on the host. */
    char *container;
    char *image;
    bool offline;
    /* Code runs as someone else, who must be let into the run folder. */
    bool foreign_user;
    long long memory_limit;
    /* Its processes take pids from this process's namespace too. */
    bool shares_pids;
    int pid_counter;
    /* The only TCP ports on which a kernel there can be reached. */
    bool publishes;
    int ports[CHANNEL_COUNT];

    struct job init;
    struct buffer init_output;
    bool initialised;
    int64_t deadline;
};

void place_init(struct place *place, const struct place_ops *ops, struct loop *loop,
                struct events *events, const cellkeep_options *options);
/* From PLACE_CLOSED or PLACE_DOWN. */
void place_open(struct place *place);
void place_advance(struct place *place);
/* Treats a supervisor that does not answer as gone. */
void place_give_up(struct place *place);
/* Ends all that runs there. Advance until PLACE_CLOSED. */
void place_close(struct place *place);

/* Gives a closed place its keeper, which it takes over, and its folders. */
cellkeep_status place_furnish(struct place *place, struct keeper *keeper, cellkeep_error **error);
/* Runs a program in the work directory, or else in the run folder. */
void place_spawn(struct place *place, struct job *job, bool in_work_dir, const json_t *argv,
                 const json_t *env);
/* Writes a file below the run folder, unless it is there already. */
cellkeep_status place_write(struct place *place, const char *path, const char *data, size_t size,
                            cellkeep_error **error);
/* Has a file on the host removed at the end, should this process not live to do it. */
void place_discard_later(struct place *place, const char *path);
/* Lets the code's user use something that was just made in the run folder. */
void place_share(const struct place *place, const char *path);
/* A number that changes whenever a process begins there; 0 where that cannot be seen. */
long place_latest_pid(struct place *place);

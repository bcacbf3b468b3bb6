/* Where code runs. A place hides its kind, its disk and its sockets: all that is done there is done
 * through these functions, none of which blocks. */
#pragma once

#include "executors/limits/limits.h"
#include "executors/link/job.h"
#include "executors/model/event.h"
#include "executors/workspace/file_undo.h"
#include "kernel_client/connection.h"
#include "support/buffer.h"
#include "support/loop.h"
#include "support/tail.h"

struct place;

/* ---- Its life ---- */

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

/* A closed place of the kind that the options ask for. All three must outlive it. */
struct place *place_new(struct loop *loop, struct events *events, const cellkeep_options *options,
                        cellkeep_error **error);
/* It must be closed. */
void place_free(struct place *place);
enum place_phase place_phase(const struct place *place);
/* From PLACE_CLOSED or PLACE_DOWN. */
void place_open(struct place *place);
/* Hands over why it is down, if opening failed. */
cellkeep_error *place_take_error(struct place *place);
void place_advance(struct place *place);
/* Busy with something, such as a pull, to which the start's deadline does not apply. */
bool place_is_preparing(const struct place *place);
/* For a place that is slow to open: a phrase on what has not happened, and what it has printed. */
const char *place_explain_delay(const struct place *place, const char **printed);
/* Whether all that was asked of it has been done: marks, sweeps, resets and looks for changes. */
bool place_has_caught_up(const struct place *place);
/* What is known of why its jobs were lost, as in "The Pod was evicted"; or NULL. */
const char *place_explain_loss(const struct place *place);
/* Treats a supervisor that does not answer as gone. */
void place_give_up(struct place *place);
/* Ends all that runs there. Advance until PLACE_CLOSED. */
void place_close(struct place *place);

/* ---- What it is like ---- */

const struct place_traits *place_traits(const struct place *place);
/* The trait of a place that these options would give. */
bool place_would_have_our_programs(const cellkeep_options *options);
/* Where its programs come from, if they are not ours. */
const char *place_image(const struct place *place);
/* Sets "work_dir", "container", "image" and "python". */
void place_describe(const struct place *place, json_t *description);

/* The environment that code gets there, as a new object. */
json_t *place_environment(const struct place *place);
/* A new object of those that a kernelspec there may ask for: the user's own gets any of the
 * caller's, and an image's only what code gets. */
json_t *place_variables_for_spec(const struct place *place);
/* The session's interpreter until the place closes, or NULL. */
const char *place_python(const struct place *place);
/* `additions` go into each job's environment, to put that interpreter first. */
void place_set_python(struct place *place, const char *python, json_t *additions);

/* ---- Its folders, and its parts ---- */

/* Both last as long as the place. */
struct workspace *place_workspace(const struct place *place);
struct limits *place_limits(const struct place *place);

/* A folder on the host that goes when the open place is closed, or this process dies. */
const char *place_private_folder(const struct place *place);

/* What the folder is named by in which code sees a temporary work directory. A closed place that is
 * given it shows code the same path: on the bare host, only if that name is free. */
void place_write_folder_token(const struct place *place, char *token, size_t size);
void place_wish_for_folder(struct place *place, const char *token);
/* The folder's path as code sees it. */
const char *place_folder(const struct place *place, enum place_folder folder);
/* The name by which the caller knows it. It need not be where code's files are. */
const char *place_folder_for_caller(const struct place *place, enum place_folder folder);
/* ---- Processes (processes.c) ---- */

/* `argv` and `env` (NAME=VALUE to add, NAME to remove; or NULL) are arrays of strings. */
void place_spawn(struct place *place, struct job *job, enum place_folder folder, const json_t *argv,
                 const json_t *env);
/* Stops following a job, which becomes JOB_NONE. */
void place_forget(struct place *place, struct job *job);
/* Moves over what the background processes of ended jobs have printed. */
void place_take_late_output(struct place *place, struct tail *into);
/* The job's process group, as it is now, is the kernel itself and belongs to no block. */
void place_settle(struct place *place, const struct job *job);

enum stop_action {
    STOP_INTERRUPT, /* SIGINT to the job and the block's processes */
    STOP_KILL,      /* SIGKILL to the job and the kernel's processes */
    STOP_SWEEP,     /* SIGKILL to the block's processes, then a mark */
};

/* `age` is the block's. `pids` has, as int32_t, the kernel's processes besides the job. */
void place_stop(struct place *place, const struct job *job, enum stop_action action, int64_t age,
                const struct buffer *pids);
/* Processes begun from here on may be the next block's. */
void place_mark(struct place *place);
/* The same, but free if no process has begun anywhere since the last mark. */
void place_renew_mark(struct place *place);
/* Kills all but what the init command left, and forked sessions. */
void place_reset(struct place *place);
/* Whether the latest mark found that memory had run out since the one before. */
bool place_ran_out_of_memory(const struct place *place);

/* ---- A kernel's sockets (kernel_sockets.c) ---- */

struct kernel_needs {
    bool can_encrypt;
    /* Where it is on Unix sockets, it can do with one; see kernel_client/direct.h. */
    bool can_be_direct;
    /* It is to listen on the place's loopback ports, whatever the option "transport" says. */
    bool needs_ports;
};

/* Makes a new connection in place of any earlier one, and puts its file in the batch under way. */
cellkeep_status place_connect_kernel(struct place *place, struct kernel_needs needs,
                                     cellkeep_error **error);
/* How a client in this process reaches the kernel. It lasts until the next disconnect. */
const struct connection *place_kernel_connection(const struct place *place);
/* The connection file, as the kernel sees it. */
const char *place_kernel_file(const struct place *place);
/* Removes the connection's file and sockets. */
void place_disconnect_kernel(struct place *place);

/* ---- Allowed hosts (network.c) ---- */

/* Adds sentences to a note, each after a space: on the connections that were refused since the last
 * call, or else, if code `seems_cut_off`, on what it can reach. Forks share their way out, so they
 * hear only of those since the block `began_at`. */
void place_tell_of_network(struct place *place, int64_t began_at, bool seems_cut_off,
                           struct buffer *note);

/* ---- Forks (forked/) ---- */

/* A `fresh` fork has folders of its own. */
cellkeep_status place_check_forking(const struct place *source, bool fresh, cellkeep_error **error);
/* Makes a closed place that of a fork inside `source`. Adds to `order` what the source's kernel
 * needs to know: "supervisor_socket", "supervisor_program" and "work_dir". */
cellkeep_status place_expect_fork(struct place *place, const struct place *source, bool fresh,
                                  json_t *order, cellkeep_error **error);
/* Adds the fork's "connection_file", and as "connection" its text, for the kernel to write where
 * the fork has no supervisor yet to do so. */
bool place_describe_forks_kernel(const struct place *place, json_t *order);
/* Follows the forked kernel, once that place is open. */
void place_follow_fork(struct place *place, struct job *job);

/* Whether an isolated fork can be made below this place, if Linux allows it. */
bool place_can_nest(const struct place *source);
/* Begins to open a closed place as that of a fork in namespaces below those of `source`. Its
 * options must ask for a temporary work directory. Unless they are an isolated fork's, one on the
 * bare host can still use its network and write to its other folders. */
cellkeep_status place_open_isolated(struct place *place, const struct place *source,
                                    cellkeep_error **error);
/* Once it is open, adds to `order` the "enclosure" that the source's kernel is to enter. */
bool place_describe_enclosure(const struct place *place, json_t *order);

/* Begins to fill the work directory of a fork that is expected in `source`. */
void place_fill_fork(struct place *source, struct place *fork);
/* True once that is over. A failure goes into `error`. */
bool place_has_filled_fork(struct place *source, cellkeep_error **error);

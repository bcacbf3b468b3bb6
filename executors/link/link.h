/* The way to one place's supervisor, and what is known of its far end. The parts of a place have
 * this in common, and know nothing else of the place. */
#pragma once

#include "executors/link/host_supervisor.h"
#include "executors/link/remote.h"
#include "executors/link/stream.h"
#include "executors/link/traits.h"
#include "executors/model/event.h"

struct link {
    /* The executor's, lent. */
    struct loop *loop;
    struct events *events;
    const cellkeep_options *options;

    struct host_supervisor *host_supervisor;
    struct remote remote;
    struct stream stream;
    /* Why the place could not be opened. */
    cellkeep_error *error;

    struct place_traits traits;
    /* By enum place_folder: the folders' paths here, and as code sees them. */
    char *outer[2];
    char *inner[2];
    /* The far supervisor's pid on this machine; 0 where that cannot be seen. */
    pid_t supervisor_pid;
};

/* Says what the folders are called at the far end. */
cellkeep_status link_name_folders(struct link *link, const char *work_dir, const char *run_dir,
                                  cellkeep_error **error);
/* Makes a shared folder again, in case a block has removed it. */
void link_remake_folder(const struct link *link, enum place_folder folder);
/* Lets the code's user use something that was just made in the shared run folder. */
void link_share_file(const struct link *link, const char *path);
/* Ends the stream, which takes the place down. */
void link_give_up(struct link *link);
/* Frees what a link that has closed still holds. */
void link_clear(struct link *link);

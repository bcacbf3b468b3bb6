/* A place's two folders, and the files in them. They are reached directly where they are the
 * caller's own (shared.c), and otherwise over the stream (streamed.c). */
#pragma once

#include "executors/places/place.h"
#include "executors/places/workspace/fork_folder.h"
#include "executors/places/workspace/keeping.h"
#include "executors/places/workspace/transfers.h"
#include "supervisor/common/protocol.h"
#include "support/task.h"

struct workspace_access {
    /* `how` is as for draft_open. */
    void (*put)(struct place *place, enum place_folder folder, const char *path, int how,
                const char *data, size_t size);
    /* The type is REQUEST_REMOVE_FILE or REQUEST_REMOVE_FILE_LATER. */
    void (*remove)(struct place *place, enum packet_type type, enum place_folder folder,
                   const char *path);
    void (*watch_changes)(struct place *place);
    void (*list_changes)(struct place *place, int64_t allowed);
    void (*advance)(struct place *place);
};

extern const struct workspace_access shared_access, streamed_access;

struct workspace {
    /* By enum place_folder: here, and as code sees them. */
    char *outer[2];
    char *inner[2];

    /* The batch of files under way. */
    unsigned files_pending;
    int file_failure;

    /* Work on changed files is under way, and its purpose is a list. */
    bool is_looking;
    bool is_listing;
    /* The latest list, as from changes_list. */
    struct buffer changed;
    bool changed_is_complete;

    struct transfers transfers;
    struct keeping keeping;
    struct fork_folder fork_folder;

    struct {
        struct changes *changes;
        struct task freeing;
    } shared;

    struct {
        /* Packets that wait for credit, of which `sent` bytes have gone. */
        struct buffer waiting;
        size_t sent;
        size_t uncredited;
        /* Reports that are still to come, and are no longer wanted. */
        unsigned unwanted_files;
        unsigned unwanted_lists;
    } streamed;
};

/* Makes the caller's folders. A work directory that is already set stays. */
cellkeep_status workspace_open(struct place *place, cellkeep_error **error);
/* Says what the folders are called in the place. */
cellkeep_status workspace_set_folders(struct workspace *workspace, const char *work_dir,
                                      const char *run_dir, cellkeep_error **error);
/* Whether this process reads and writes the folder's files itself, and not the supervisor. */
bool workspace_is_direct(const struct place *place, enum place_folder folder);
/* Makes a shared folder again, in case a block has removed it. */
void workspace_remake(const struct place *place, enum place_folder folder);
/* Lets the code's user use something that was just made in the shared run folder. */
void workspace_share(const struct place *place, const char *path);
/* False if the packet breaks the rules. */
bool workspace_take_packet(struct place *place, const struct packet *packet);
void workspace_advance(struct place *place);
/* Stops looking for changes. It can be freed once it has closed. */
void workspace_close(struct place *place);
bool workspace_has_closed(struct place *place);
void workspace_free(struct workspace *workspace);

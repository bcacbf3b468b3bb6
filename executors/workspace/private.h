/* What the files of this folder share. A place's files are reached directly where they are the
 * caller's own (shared.c), and otherwise over the stream (streamed.c). */
#pragma once

#include "executors/workspace/fork_folder.h"
#include "executors/workspace/keeping.h"
#include "executors/workspace/life.h"
#include "executors/workspace/protection.h"
#include "executors/workspace/transfers.h"
#include "stream/protocol.h"
#include "support/task.h"

struct workspace_access {
    /* `how` is as for draft_open. */
    void (*put)(struct workspace *workspace, enum place_folder folder, const char *path, int how,
                const char *data, size_t size);
    /* The type is REQUEST_REMOVE_FILE or REQUEST_REMOVE_FILE_LATER. */
    void (*remove)(struct workspace *workspace, enum packet_type type, enum place_folder folder,
                   const char *path);
    void (*watch_changes)(struct workspace *workspace);
    void (*list_changes)(struct workspace *workspace, int64_t allowed);
    void (*advance)(struct workspace *workspace);
};

extern const struct workspace_access shared_access, streamed_access;

struct workspace {
    struct link *link;

    /* The batch of files under way. */
    unsigned files_pending;
    int file_failure;

    /* Work on changed files is under way, and its purpose is a list. */
    bool is_looking;
    bool is_listing;
    /* The latest list, as from changes_list. */
    struct buffer changed;
    bool changed_is_complete;

    struct protection protection;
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

/* Whether this process reads and writes the folder's files itself, and not the supervisor. */
bool workspace_is_direct(const struct workspace *workspace, enum place_folder folder);

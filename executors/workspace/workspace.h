/* The files in a place's two folders, whether those are shared with the caller or copied. None of
 * these functions blocks. */
#pragma once

#include "executors/link/traits.h"
#include "support/buffer.h"
#include "support/error.h"

#include <jansson.h>

struct workspace;

/* ---- Single files, and changes ---- */

/* Refuses a work directory that is known to take no files. */
cellkeep_status workspace_check_writable(const struct workspace *workspace, cellkeep_error **error);
/* What an errno of a draft or an entry means. */
const char *explain_file_failure(int failure);

enum file_use {
    /* Replaces a file of that name, whose mode it keeps. */
    FILE_PLAIN,
    /* Can be executed. Whatever has that name already is left. */
    FILE_HELPER,
    /* For the code's user alone. */
    FILE_SECRET,
};

/* Files are put in batches. This begins one, and forgets what became of the one before. */
void workspace_begin_files(struct workspace *workspace);
/* `path` is relative. No link is followed, and missing folders are made. */
void workspace_put_file(struct workspace *workspace, enum place_folder folder, const char *path,
                        enum file_use use, const char *data, size_t size);
/* True once the batch is through. `failure` is then the errno of the first that failed, or 0. */
bool workspace_has_put_files(const struct workspace *workspace, int *failure);
void workspace_remove_file(struct workspace *workspace, enum place_folder folder, const char *path);
/* Has one file removed at the end, should this process not live to do it. */
void workspace_remove_file_later(struct workspace *workspace, enum place_folder folder,
                                 const char *path);

/* Once the place has caught up, what is hidden or read-only is so for the files as they are now.
 * With `for_block`, files that appear before workspace_list_changes may be of code's making. */
void workspace_protect_files(struct workspace *workspace, bool for_block);
/* Once the place has caught up, changes in the work directory are the next block's. */
void workspace_watch_changes(struct workspace *workspace);
/* Begins to list them, and spends about `allowed` on it at most. */
void workspace_list_changes(struct workspace *workspace, int64_t allowed);
bool workspace_is_listing_changes(const struct workspace *workspace);
/* Sets "changed_files", "deleted_files", "changed_files_complete" and the "created" of
 * "provenance", from what is known by now. */
void workspace_take_changes(struct workspace *workspace, json_t *result);

/* ---- Transfers ----
 *
 * Each of the first three begins one, in an open place that has none under way. */

struct file_order {
    enum order_kind {
        ORDER_PUT,
        ORDER_GET,
        ORDER_LIST
    } kind;
    /* Below the work directory, with no part that is empty, "." or "..". */
    char *path;
    /* Absolute, or NULL for a list. */
    char *local_path;
    /* For a get, or NULL: a folder on this machine that stands in for the work directory. */
    char *folder;
};

void workspace_begin_order(struct workspace *workspace, const struct file_order *order);
/* Where the work directory is copied, these carry over what has changed at either end. */
void workspace_copy_in(struct workspace *workspace);
void workspace_copy_back(struct workspace *workspace);
bool workspace_is_transferring(const struct workspace *workspace);
/* It ends a few rounds later. The copy that fills a new place goes on. */
void workspace_cancel_transfer(struct workspace *workspace, bool for_silence);
/* Hands over how the latest one ended, once. `answer` is an order's JSON, and may be NULL. */
cellkeep_status workspace_take_transfer(struct workspace *workspace, char **answer,
                                        cellkeep_error **error);
/* After workspace_copy_back: sets "copy_problems", and adds sentences to the block's note. */
void workspace_tell_of_copies(struct workspace *workspace, json_t *result, struct buffer *note);

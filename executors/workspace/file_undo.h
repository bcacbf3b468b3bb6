/* The work directory as a part of checkpoints, with the option "undo-files". The work is a keeper's
 * (supervisor/undo/keeper.h), and none of these waits for it. Orders are carried out in turn. */
#pragma once

#include "executors/workspace/workspace.h"
#include "stream/undo_messages.h"

bool workspace_undoes_files(const struct workspace *workspace);
/* Whether any order is still under way. */
bool workspace_is_keeping_files(const struct workspace *workspace);

/* Notes the work directory as it is, under the empty label. What has changed since the last time is
 * the session's doing. */
void workspace_mark_files(struct workspace *workspace);
/* The same, where no block has run since then. No rewind takes those changes back. */
void workspace_mark_files_between_blocks(struct workspace *workspace);
/* Gives the latest mark a further label. */
void workspace_name_files(struct workspace *workspace, const char *label);
/* With NULL, all labels but the empty one. */
void workspace_forget_files(struct workspace *workspace, const char *label);
/* Likewise for a step's label, which the keeper gives up when it needs the room. */
void workspace_mark_step(struct workspace *workspace, size_t step);
bool workspace_has_step(const struct workspace *workspace, size_t step);
/* Forgets those that are not in the array. */
void workspace_keep_only_steps(struct workspace *workspace, const json_t *steps);
/* An array of the paths in the work directory that the kernel has mapped for writing. */
void workspace_set_mapped_files(struct workspace *workspace, json_t *paths);

/* Puts the work directory back to how it was under a label. */
void workspace_rewind_files(struct workspace *workspace, const char *label);
/* Makes a fork's fresh copy of it as it was at a step. */
void workspace_rewind_fork(struct workspace *workspace, const struct workspace *fork, size_t step);
/* Hands over what either did, as a result's "file_undo". */
json_t *workspace_take_rewind(struct workspace *workspace);
/* Likewise for an undo that an earlier process was killed in, or NULL. */
json_t *workspace_take_recovery(struct workspace *workspace);
/* Adds sentences on what has been removed from the undo folder, and forgets them. */
void workspace_tell_of_removals(struct workspace *workspace, struct buffer *note);

/* A phrase on what the latest mark lacks, or NULL. */
const char *workspace_files_gap(const struct workspace *workspace);
/* What the bundled kernel needs to know: "work_dir", and "uncovered" unless there are too many.
 * NULL without the option. */
json_t *workspace_describe_marked_files(const struct workspace *workspace);

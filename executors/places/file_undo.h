/* The work directory as a part of checkpoints, with the option "undo-files". The work is a keeper's
 * (supervisor/undo/keeper.h), and none of these waits for it. Orders are carried out in turn. */
#pragma once

#include "executors/places/place.h"

bool place_undoes_files(const struct place *place);
/* Whether any order is still under way. */
bool place_is_keeping_files(const struct place *place);

/* Notes the work directory as it is, under the empty label. What has changed since the last time is
 * the session's doing. */
void place_mark_files(struct place *place);
/* The same, where no block has run since then. No rewind takes those changes back. */
void place_mark_files_between_blocks(struct place *place);
/* Gives the latest mark a further label. */
void place_name_files(struct place *place, const char *label);
/* With NULL, all labels but the empty one. */
void place_forget_files(struct place *place, const char *label);
/* An array of the paths in the work directory that the kernel has mapped for writing. */
void place_set_mapped_files(struct place *place, json_t *paths);

/* Puts the work directory back to how it was under a label. */
void place_rewind_files(struct place *place, const char *label);
/* Hands over what that did, as a result's "file_undo". */
json_t *place_take_rewind(struct place *place);
/* Likewise for an undo that an earlier process was killed in, or NULL. */
json_t *place_take_recovery(struct place *place);
/* Adds sentences on what has been removed from the undo folder, and forgets them. */
void place_tell_of_removals(struct place *place, struct buffer *note);

/* A phrase on what the latest mark lacks, or NULL. */
const char *place_files_gap(const struct place *place);
/* What the bundled kernel needs to know: "work_dir", and "uncovered" unless there are too many.
 * NULL without the option. */
json_t *place_describe_marked_files(const struct place *place);

/* Begins to fill the work directory of a fork that is expected in `source`. */
void place_fill_fork(struct place *source, struct place *fork);
/* True once that is over. A failure goes into `error`. */
bool place_has_filled_fork(struct place *source, cellkeep_error **error);

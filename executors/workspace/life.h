/* What a place does to its workspace as it opens, runs and closes. */
#pragma once

#include "executors/link/link.h"
#include "executors/workspace/workspace.h"
#include "filetree/rules/file_rules.h"

/* The link is lent. NULL when out of memory. */
struct workspace *workspace_new(struct link *link);
/* It must have closed. */
void workspace_free(struct workspace *workspace);

/* Makes the caller's folders. A work directory that the link has already stays. */
cellkeep_status workspace_open(struct workspace *workspace, cellkeep_error **error);
/* Before that, for a fork: it gets its source's files, or with `undo-files` an empty folder of its
 * own, which code will call `own_folder`. A `fresh` fork gets neither. */
cellkeep_status workspace_inherit(struct workspace *workspace, const struct workspace *source,
                                  bool fresh, char **own_folder, cellkeep_error **error);

/* Or for an isolated fork, whose copy has none of the files that rules protect. */
void workspace_part_from_source(struct workspace *workspace);

/* What code may not see or change. A kind of place adds to it. */
struct file_rules *workspace_rules(struct workspace *workspace);
/* Takes over the rules of a place that was made with the mounts which they call for. */
void workspace_adopt_rules(struct workspace *workspace, struct file_rules *rules);

/* Before the place opens again. */
void workspace_let_go(struct workspace *workspace);
/* Call in each round after the greeting. True once code may run. A failure gives the link up. */
bool workspace_has_opened(struct workspace *workspace);
/* Busy with something to which a start's deadline does not apply. */
bool workspace_is_preparing(const struct workspace *workspace);
bool workspace_has_caught_up(const struct workspace *workspace);

/* False if the packet breaks the rules. */
bool workspace_take_packet(struct workspace *workspace, const struct packet *packet);
void workspace_advance(struct workspace *workspace);

void workspace_close(struct workspace *workspace);
/* Call in each round after that. Once it is true, the workspace is as new. */
bool workspace_has_closed(struct workspace *workspace, int64_t deadline);

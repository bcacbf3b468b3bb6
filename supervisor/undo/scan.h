/* Brings the history up to date with the work directory, and has its files copied. Functions that
 * return an int give an errno or 0. */
#pragma once

#include "stream/packet.h"
#include "supervisor/undo/outside.h"

int scan_open(const char *work_dir);
/* Has a file, given as FILE_IDENTITY, count as absent. */
void scan_ignore(const char *identity);
/* Takes the paths of UNDO_MAPPED. */
void scan_set_mapped(const struct packet *request);
/* Notes what has changed below `root`, the open work directory. It copies nothing. */
int scan_changes(int root);
/* Notes what an undo has made of a path, whose content is now `copy`. */
void scan_note(int root, struct node *node, struct copy *copy);
/* Does as UNDO_MARK says, and reports what has no copy. */
int scan_and_mark(int root, enum period period);

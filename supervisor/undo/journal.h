/* The plan of the undo under way, as a file in its store. Only this machine reads it. */
#pragma once

#include "supervisor/undo/plan.h"

/* Whole or not at all. Returns an errno. */
int journal_write(const struct plan *plan);
/* Sets both folders and the steps, which are to be freed and borrow from `content`. False,
 * with errno, on failure. */
bool journal_read(struct plan *plan, struct buffer *content);
bool journal_has_expired(int store);
void journal_remove(int store);

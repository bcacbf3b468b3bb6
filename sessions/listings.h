/* A session's answers as text for people. Each appends to `out`. */
#pragma once

#include "support/buffer.h"

#include <jansson.h>

/* Lays out the members `keys` of each row, with the keys as headings. NULL ends them. */
void listing_table(struct buffer *out, const json_t *rows, const char *const *keys);
/* Takes a list of statuses. */
void listing_sessions(struct buffer *out, const json_t *sessions);
void listing_variables(struct buffer *out, const json_t *answer);
void listing_checkpoints(struct buffer *out, const json_t *answer);
void listing_history(struct buffer *out, const json_t *answer);
void listing_rollback(struct buffer *out, const json_t *answer);
/* After a rollback or a fork; nothing if all came back. */
void listing_not_restored(struct buffer *out, const json_t *answer);
void listing_files(struct buffer *out, const json_t *answer);
/* One line of that: the size in bytes or else the type, and the path. */
void listing_file(struct buffer *out, const json_t *file);
/* A name that code chose, without control characters, since it may reach a terminal. */
void listing_add_name(struct buffer *out, const char *name);

/* For a list of files that is not "complete". */
#define LISTING_IS_PARTIAL                                                                         \
    "the list is not complete: there are too many files, or some cannot be read; name a folder "   \
    "to list less"

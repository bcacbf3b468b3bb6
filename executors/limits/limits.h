/* Holding a place to --memory, --disk, and the limits that it shares with others. */
#pragma once

#include "support/buffer.h"
#include "support/error.h"

#include <stdint.h>

struct limits;
struct link;

/* ---- For the place ---- */

cellkeep_status limits_check(const cellkeep_options *options, bool can_be_watched,
                             cellkeep_error **error);
/* The link is lent. NULL when out of memory. */
struct limits *limits_new(struct link *link);
void limits_free(struct limits *limits);
/* Before the place opens again, and once it has closed. */
void limits_let_go(struct limits *limits);
void limits_clear(struct limits *limits);
/* Call in each round after the greeting. True once code may run. A failure gives the link up. */
bool limits_open(struct limits *limits);
bool limits_are_preparing(const struct limits *limits);
bool limits_have_caught_up(const struct limits *limits);
/* A fork is under its source's limits, and is told only of what happens from here on. */
void limits_inherit(struct limits *limits, const struct limits *source);

/* An isolated one has its own, and does not count against those. `change` is 1 once it has a
 * supervisor, and -1 at its end. */
void limits_count_isolated_fork(struct limits *limits, int change);

/* ---- For operations ---- */

/* Once the kernel of an isolated fork has entered it, with what held for its source. */
void limits_admit_kernel(struct limits *limits);

/* Between these two, the place is watched closely. After the second, it has to catch up. */
void limits_begin_block(struct limits *limits);
void limits_end_block(struct limits *limits);
/* Before a local file is put there. False while the disk is measured: ask again. Then `refusal` is
 * set if the file would pass a limit. */
bool limits_weigh_file(struct limits *limits, const char *local_path, cellkeep_error **refusal);
/* After that, whatever became of the file. */
void limits_count_files_again(struct limits *limits);
/* The bytes that could be written, as last measured; INT64_MAX if there is no limit. */
int64_t limits_room_on_disk(const struct limits *limits);
/* These add sentences to a note, each after a space, on the limits that were met since the last
 * call. The first returns whether it did. `had_no_room` is whether the block failed for a file
 * that was too large. */
bool limits_tell_of_memory(struct limits *limits, bool has_failed, struct buffer *note);
void limits_tell_of_disk(struct limits *limits, bool has_failed, bool had_no_room,
                         struct buffer *note);

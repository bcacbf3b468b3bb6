/* What a session has run, kept in a file for export. Only the session's thread changes it. Any
 * thread may read it meanwhile, up to a size that it had. */
#pragma once

#include "support/buffer.h"
#include "support/error.h"

#include <stdatomic.h>

struct record_settings {
    /* Returns an empty file that has no name, or -1. NULL keeps records in memory. */
    int (*open_file)(void);
    /* A result that would pass this is left out, and its code is kept. */
    size_t max_results;
    /* An entry that would pass this is left out, with all later ones: they may depend on it. */
    size_t max_code;
    /* Code and results both count against each limit. */
    bool limits_count_all;
    /* What an entry counts as code, besides its text. */
    size_t entry_cost;
    /* Remarks for the place where a result is left out, and where the record ends; or NULL. */
    const char *on_result_left_out;
    const char *on_full;
};

struct record {
    const struct record_settings *settings;
    /* Opened for the first entry. */
    int fd;
    atomic_size_t size;
    /* Something was left out, for a limit or a full disk. */
    atomic_bool incomplete;
    bool is_full;
    size_t blocks;
    /* The entries that changed the session and are no blocks. */
    size_t marks;
    size_t code_size;
    size_t results_size;
};

enum record_kind {
    RECORD_BLOCK,
    /* Markdown. */
    RECORD_REMARK,
    /* What changed the variables between two blocks. The first two have a label. */
    RECORD_CHECKPOINT,
    RECORD_ROLLBACK,
    RECORD_RESTART,
    /* The number of the step that the session went back to, or was forked from. */
    RECORD_STEP,
    /* A variable's name and "="; then its value, if that is short and in JSON alone. */
    RECORD_VALUE,
    /* Markdown, for the block that follows. */
    RECORD_COMMENT,
    /* The number that the global random states were seeded with. */
    RECORD_SEED,
};

struct record_entry {
    enum record_kind kind;
    /* NULL for the executor's own. */
    const char *language;
    /* The code, and straight after it the result in JSON, if there is one; or the remark or
     * the label. A NUL follows. */
    const char *text;
    size_t size;
    size_t code_size;
};

/* The settings are borrowed. */
void record_init(struct record *record, const struct record_settings *settings);
void record_free(struct record *record);
void record_clear(struct record *record);
/* `record` must be empty. */
void record_copy(struct record *record, const struct record *source);

void record_add_block(struct record *record, const cellkeep_block *block, const char *result,
                      size_t result_size);
/* The code that each fresh kernel begins with. It does not count as a block. */
void record_add_preload(struct record *record, const char *code);
/* After a query that succeeded. */
void record_add_query(struct record *record, cellkeep_query query, const char *label, size_t step);
void record_add_seed(struct record *record, size_t seed);
void record_add_step(struct record *record, size_t step);
void record_add_value(struct record *record, const char *name, const char *value, size_t size);
/* For every kind but a block. */
void record_add(struct record *record, enum record_kind kind, const char *text);

/* Reads the entry at `*offset` and moves past it. The entry points into `storage`. */
bool record_read(const struct record *record, size_t *offset, struct buffer *storage,
                 struct record_entry *entry);
/* A kind's name in a socket's frames, and the reverse. */
const char *record_kind_name(enum record_kind kind);
bool record_kind_find(const char *name, enum record_kind *kind);

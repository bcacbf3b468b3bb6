/* From a record to a notebook, and on to a file. */
#pragma once

#include "sessions/record.h"

/* Takes a record's entries, in order. */
struct record_reader {
    /* Borrowed. */
    cellkeep_notebook *notebook;
    /* What is said of checkpoints and the like has no place in a report. */
    bool skips_remarks;
    /* For the next block. */
    char *comment;
};

cellkeep_status record_reader_take(struct record_reader *reader, const struct record_entry *entry,
                                   cellkeep_error **error);
void record_reader_free(struct record_reader *reader);

/* It names the executor's kernel, and hides the options' secrets. */
cellkeep_notebook *record_to_notebook(const struct record *record,
                                      const cellkeep_executor *executor,
                                      const cellkeep_options *options, bool is_for_report,
                                      cellkeep_error **error);
/* Writes the notebook, unless `path` is NULL. `report` is the answer of the operation that made one
 * of it, or else empty. Returns that with "cells" added; it has at least "complete" and "note". */
char *record_finish_export(const struct record *record, const cellkeep_notebook *notebook,
                           const char *report, const char *path, cellkeep_error **error);
/* Appends a clause on the cells of an export whose effect a replay cannot repeat, if any. */
void record_tell_replay_gaps(struct buffer *out, const cellkeep_notebook *notebook);

/* What one block has called, for its result. It stays small however many calls there are. */
#pragma once

#include "support/buffer.h"

#include <jansson.h>
#include <stdint.h>

enum tool_outcome {
    TOOL_OK,
    TOOL_ERROR,
    TOOL_REFUSED,
    TOOL_UNANSWERED,
};

struct tool_log {
    json_t *entries;
    size_t count;
    /* For each tool, how many of its calls were not refused. */
    json_t *tally;
};

/* Returns the call's number in the log. `arguments` is JSON as code sent it. */
size_t tool_log_begin(struct tool_log *log, const char *name, const char *arguments);
void tool_log_end(struct tool_log *log, size_t number, const char *name, enum tool_outcome outcome,
                  int64_t duration);
/* For a block whose changes are gone: adds a sentence on the calls, which stand. */
void tool_log_tell(const struct tool_log *log, struct buffer *note);
/* Sets "tool_calls" and "tool_calls_omitted" if there were any, and leaves the log empty. */
void tool_log_take(struct tool_log *log, json_t *result);
void tool_log_clear(struct tool_log *log);

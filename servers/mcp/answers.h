/* What a model gets back from a tool. Each function returns a tool result. */
#pragma once

#include "support/error.h"
#include "support/json.h"

/* Takes over `text`, a JSON string. */
json_t *answer_new(bool is_error, json_t *text);
PRINTF(2) json_t *answer_text(bool is_error, const char *format, ...);
json_t *answer_error(const cellkeep_error *error);
/* `fields` are those of cellkeep_result_to_json. cellkeep's own words go to `remarks`. */
json_t *answer_block(const json_t *fields, json_t *heard_warnings, struct buffer *remarks);
/* These two take the kernel's answer to the query. */
json_t *answer_variables(const json_t *listing);
json_t *answer_history(const json_t *reply);
json_t *answer_rollback(const json_t *reply);

/* Ends the answer's text with their line. */
void answer_add_remarks(json_t *answer, const struct buffer *remarks);
/* The answer's first text. */
const char *answer_summary(const json_t *answer);
json_t *answer_fork(const char *name, const json_t *reply);

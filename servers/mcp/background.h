/* What the tools say of blocks in the background. */
#pragma once

#include "sessions/sessions.h"
#include "support/json.h"

/* Under the minute after which many clients give up on a call. */
#define DEFAULT_WAIT_SECONDS 30
#define MAX_WAIT_SECONDS 600

/* Fills in a call from the arguments of `wait`, `interrupt`, or `execute` with "background". */
cellkeep_status background_read_arguments(struct call *call, const json_t *arguments,
                                          cellkeep_error **error);
/* The answer to such a call. `reply` is the outcome's JSON. */
json_t *background_answer(const struct call *call, const json_t *reply, json_t *heard_warnings,
                          struct buffer *remarks);

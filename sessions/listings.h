/* A session's answers as text for people. Each appends to `out`. */
#pragma once

#include "support/buffer.h"

#include <jansson.h>

/* Takes a list of statuses. */
void listing_sessions(struct buffer *out, const json_t *sessions);
void listing_variables(struct buffer *out, const json_t *answer);
void listing_checkpoints(struct buffer *out, const json_t *answer);
/* After a rollback or a fork; nothing if all came back. */
void listing_not_restored(struct buffer *out, const json_t *answer);

/* The shell requests behind cellkeep_query. */
#pragma once

#include "executors/runners/runner.h"

struct query {
    const char *type;
    json_t *content;
    /* The code whose positions the answer gives, or NULL. */
    char *code;
};

struct query *query_new(cellkeep_query kind, const char *text, size_t cursor, bool has_checkpoints,
                        cellkeep_error **error);
void query_free(void *query);
/* The answer in JSON, or the kernel's refusal as an error. */
char *query_answer(const struct query *query, json_t *reply, cellkeep_error **error);
void query_clear(struct query *query);

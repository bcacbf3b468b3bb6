/* What a session must hold, going by the results that it has given.
 *
 * Each Python block prints the value that the variable `v` had, and sets it to the block's own
 * token. So every result's `state` is a claim that the next block puts to the test. Where files
 * are undone, each block does the same with a file, for the claim in `file_undo`. */
#pragma once

#include "tests/harness/session.h"

/* Python's None, as a token. */
#define NO_VALUE 0
#define MAX_POSSIBLE 64

struct values {
    /* More than one while it is unknown how far a block got before it was stopped. */
    long possible[MAX_POSSIBLE];
    size_t count;
};

struct model {
    struct values v;
    bool undoes_files;
    struct values file;
    /* The latest block's. */
    long token;
    size_t index;
    /* A fault from outside may have effects that no result has shown yet. */
    bool wounded;
};

void model_forget(struct model *model);
void model_roll_back(struct model *model, const struct model *then);
/* Python code for the next block: `body` between lines that tell the model what it needs. */
const char *model_python(struct model *model, const char *body);
const char *model_shell(struct model *model, const char *body);
/* Checks the result of that block, and takes it in. */
void model_check(struct model *model, const cellkeep_result *result);

/* The languages that a context can have. */
#pragma once

#include "support/error.h"
#include "support/json.h"

struct language {
    const char *name, *aliases;
    /* The kernelspecs to try, in order. Python has the sandbox's own kernel, and bash none. */
    const char *kernels[4];
    /* For a kernel: what goes around the arguments of a call that sets its folder and its
     * variables, and how a list begins and ends there. */
    const char *settle_before, *settle_after, *list_start, *list_end;
};

extern const struct language *const python_language, *const bash_language;

/* NULL is Python. Returns NULL for one that is not offered. */
const struct language *language_find(const char *name);
/* Has a sandbox show their kernels, wherever those are installed. */
cellkeep_status languages_allow_kernels(cellkeep_options *options, cellkeep_error **error);

/* What a block is to run with. */
struct surroundings {
    /* As a process in the work directory names it. */
    const char *folder;
    /* The sandbox's variables, and those of this one block. Either may be NULL. */
    json_t *lasting, *passing;
};

/* Appends code for a kernel, which first takes back the last block's passing variables. It sets the
 * folder and the lasting ones only once, so that code can change them. */
void language_write_settling(struct buffer *out, const struct language *language,
                             struct surroundings surroundings);
/* Appends a script that runs `code` where the last one with the same `state_name` left off. */
void language_write_bash(struct buffer *out, const char *state_name,
                         struct surroundings surroundings, const char *code);

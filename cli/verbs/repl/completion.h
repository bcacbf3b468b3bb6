/* What the kernel offers for the word at the cursor. */
#pragma once

#include "cli/drivers/driver.h"

struct completion {
    /* What all matches begin with, to replace the code from `start` to the cursor. */
    char *common;
    size_t start;
    /* The matches in columns; NULL if there is only one. */
    char *choices;
};

#define AUTO_COMPLETION CLEANUP(completion_free) struct completion

/* False if nothing matches. */
bool completion_find(struct completion *completion, struct driver *driver, const char *code,
                     size_t cursor);
void completion_free(struct completion *completion);

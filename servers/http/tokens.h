/* The file of tokens: lines of OWNER TOKEN. No message here quotes any part of it, since a token
 * may stand in the wrong column. */
#pragma once

#include "support/cleanup.h"
#include "support/error.h"

#define MAX_OWNER_SIZE 64
#define MAX_TOKENS_FILE_SIZE (4 * MIB)

struct token {
    /* Fit to name a folder. */
    char owner[MAX_OWNER_SIZE + 1];
    /* The token itself is not kept. */
    unsigned char digest[32];
    size_t line;
};

struct tokens {
    size_t count;
    /* In the order of their owners' names. */
    struct token items[];
};

struct tokens *tokens_parse(const char *text, size_t size, cellkeep_error **error);
struct tokens *tokens_read(const char *path, cellkeep_error **error);
/* The owner, or NULL. The time that it takes tells nothing of any token. */
const char *tokens_find(const struct tokens *tokens, const char *token);

/* What each watched place uses, against its own limits and those that it shares with other places
 * of this process. Any thread may call these. */
#pragma once

#include "support/error.h"

#include <stdint.h>

enum resource {
    MEMORY,
    DISK,
    RESOURCE_COUNT
};

static inline const char *resource_name(enum resource resource)
{
    return resource == MEMORY ? "memory" : "disk";
}

/* Whose limit it is: the place's, its owner's, or that of all owners together. */
enum scope {
    SCOPE_PLACE,
    SCOPE_OWNER,
    SCOPE_ALL,
    SCOPE_COUNT
};

struct account {
    /* In bytes; zero for none. */
    int64_t limits[RESOURCE_COUNT][SCOPE_COUNT];
    /* NULL if it shares no limits. */
    char *owner;
    /* A place in which the shared limit cannot be held is not to start. */
    bool is_required[RESOURCE_COUNT];
    /* Rung when it is this place's turn to give up memory. */
    int bell;

    /* The rest is under the lock of all accounts. */
    struct account *next;
    int64_t used[RESOURCE_COUNT];
    /* The size of the owner's lasting folders, and the disk that counts against the limit of the
     * place itself. */
    int64_t lasting, own_disk;
    /* Its memory after the latest block, or what that has since fallen to. */
    int64_t level;
    /* The next figure is the first since a block ended. */
    bool is_settling;
    /* It has checkpoints that are to go before anything else. */
    bool has_offers;
};

/* How a place stands against the limit that leaves it least. */
struct standing {
    /* Below zero if that is passed. */
    int64_t room;
    int64_t limit;
    enum scope scope;
};

/* False when out of memory. */
bool account_read(struct account *account, const cellkeep_options *options);
void account_free(struct account *account);
/* The lowest of its limits; zero for none. */
int64_t account_limit(const struct account *account, enum resource resource);

/* Between these two it counts, and must stay where it is. */
void account_join(struct account *account);
void account_leave(struct account *account);

void account_set_memory(struct account *account, int64_t used, bool has_offers);
/* A block has ended, so what the place holds now no longer counts as growth. */
void account_settle(struct account *account);
/* `own` is for the place's limit. For the others there is `temporary` and `lasting`. */
void account_set_disk(struct account *account, int64_t temporary, int64_t lasting, int64_t own);
struct standing account_standing(const struct account *account, enum resource resource);
/* Whether it is this place that has to give up memory. If it is another, that one is rung. */
bool account_must_free_memory(const struct account *account);

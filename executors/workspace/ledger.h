/* Which version each path had, here and there, when it was last copied. What differs from that has
 * been changed at that end. A session and its forks have one, and copy one at a time. */
#pragma once

#include "executors/workspace/copy_rules.h"
#include "executors/workspace/transfer.h"

enum side {
    HERE_SIDE,
    FAR_SIDE,
};

struct versions {
    uint64_t at[2];
};

/* NULL when out of memory. */
struct ledger *ledger_new(const struct file_rules *rules);
struct ledger *ledger_share(struct ledger *ledger);
void ledger_release(struct ledger *ledger);
/* It differs once anyone has had the lock. */
unsigned ledger_generation(const struct ledger *ledger);

/* The rest need the lock. This returns NULL if the transfer is stopped first. */
struct ledger *ledger_lock(struct ledger *ledger, const struct transfer *transfer);
void ledger_unlock(struct ledger **ledger);
#define AUTO_UNLOCK CLEANUP(ledger_unlock) struct ledger

struct copy_rules *ledger_rules(struct ledger *ledger);
size_t ledger_count(const struct ledger *ledger);
/* VERSION_GONE for a path that it does not have. */
struct versions ledger_get(const struct ledger *ledger, const char *path);
void ledger_set(struct ledger *ledger, const char *path, uint64_t here, uint64_t far);
/* Whether the folder that holds `path` has been copied. */
bool ledger_has_parent(const struct ledger *ledger, const char *path);

/* The entries of a walk at one end, by path. */
struct findings {
    json_t *entries;
    size_t bytes;
    const char **paths;
    size_t count;
};

/* False past the limits. The signature is that of a taker of entries. */
bool findings_add(void *findings, const struct file_entry *entry);
/* Adds what the walk shows to be gone, drops what the ledger knows, and sorts the rest: a folder
 * comes before what is in it. False when out of memory. */
bool findings_reduce(struct findings *findings, const struct ledger *ledger, enum side side);
struct file_entry findings_get(const struct findings *findings, size_t index);
void findings_free(struct findings *findings);

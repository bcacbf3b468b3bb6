/* The list of allowed hosts. Nothing here asks anyone. */
#pragma once

#include "executors/gateway/target.h"
#include "support/error.h"

/* The word of --allow-host that stands for the caller's Python index. */
#define PYPI "pypi"

struct rule {
    /* Without a port, any is allowed. */
    struct target target;
    /* It is for the names below the target's. */
    bool is_wildcard;
    /* Its name may resolve to any address. */
    bool is_trusted;
};

struct rules {
    struct rule *list;
    size_t count;
};

/* Adds NAME[:PORT] or *.NAME[:PORT]. */
cellkeep_status rules_add(struct rules *rules, const char *entry, cellkeep_error **error);
/* Adds a server that the caller has configured. */
cellkeep_status rules_trust(struct rules *rules, const struct target *target,
                            cellkeep_error **error);
void rules_free(struct rules *rules);

bool rules_allow(const struct rules *rules, const struct target *target);
/* Whether an allowed target may be reached at an address that it has resolved to. */
bool rules_allow_address(const struct rules *rules, const struct target *target,
                         const struct target *address);
/* The rule by which a port of 127.0.0.1 in the place leads to the caller's; or NULL. */
const struct rule *rules_find_port(const struct rules *rules, int port);

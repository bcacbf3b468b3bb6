/* Running one block of the soak, with something done to it at a chosen moment. */
#pragma once

#include "tests/soak/model.h"

#define SOAK_GRACE 0.5

struct soak {
    cellkeep_executor *executor;
    struct model model;
    size_t blocks;
    /* How many of them met a fault, or did not end ok. */
    size_t faults;
    /* How many results there were of each "status state". */
    json_t *endings;
};

struct plan {
    const char *body;
    bool shell;
    bool atomic;
    /* Zero for one that is never reached. */
    double timeout;
    /* Called once: after `delay` seconds, or when the block has ended if that is sooner. */
    void (*fault)(void);
    double delay;
    /* The library may fail in place of giving a result, which is then NULL. */
    bool may_fail;
};

extern struct soak soak;

/* The result has been checked against the model and the deadline. */
const cellkeep_result *drive(struct plan plan);
/* Runs blocks until every fault so far has shown itself; the session must then be sound. */
void settle(void);
/* From 0 to `most`. */
double random_seconds(double most);

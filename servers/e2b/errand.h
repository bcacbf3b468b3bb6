/* A call to a session, for which the thread that makes it waits. */
#pragma once

#include "servers/http/refusal.h"
#include "sessions/sessions.h"

#include <pthread.h>

/* What ends a wait early. Either may be -1. */
struct patience {
    /* A client's socket, which may close. */
    int client;
    /* A bell that may ring. It is not cleared. */
    int bell;
};

#define ENDLESS_PATIENCE ((struct patience){-1, -1})

struct errand {
    struct session *session;
    /* For a CALL_FORK: the empty session to fill, until the fork has taken that on. */
    struct session *fork;
    char caller[32];
    int bell;
    pthread_mutex_t lock;
    bool has_ended;
    struct refusal failure;
};

/* NULL when out of memory. */
struct call *errand_new_call(enum call_operation operation);
/* Takes over such a call, or that NULL. errand_await must follow. `fork` may be NULL. */
void errand_begin(struct errand *errand, struct session *session, struct call *call,
                  struct session *fork);
bool errand_await(struct errand *errand, struct patience patience, struct refusal *refusal);
/* All three steps, for a call that needs no arguments. */
bool errand_run(struct session *session, enum call_operation operation, struct patience patience,
                struct refusal *refusal);

/* These return false. */
bool refuse_for_library(struct refusal *refusal, const cellkeep_error *error);
bool refuse_for_memory(struct refusal *refusal);
/* The SDKs know a sandbox that has ended by these words. */
bool refuse_for_absence(struct refusal *refusal);

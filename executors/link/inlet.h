/* Where the connections arrive that code makes to one address in its place. An inlet needs no
 * rounds and may outlive its place, so any thread may take it over. It serves one opening of the
 * place, and the forks in that. */
#pragma once

#include "executors/link/carrier.h"
#include "executors/link/listener.h"

struct link;

struct inlet {
    /* With the short cut, a socket in the run folder. */
    struct listener listener;
    /* Without it, the link's carrier, its channel for this, and the pipe that it announces each
     * connection in. */
    struct carrier *carrier;
    uint32_t channel;
    int pipe[2];
};

#define INLET_CLOSED ((struct inlet){.listener = {.fd = -1}, .pipe = {-1, -1}})

/* The place's stream must be open. `name` is one that is free in the run folder. Code connects to
 * the socket of that name or, unless it is 0, to `port` on its loopback, until the place ends. */
cellkeep_status inlet_open(struct inlet *inlet, struct link *link, const char *name, int port,
                           cellkeep_error **error);
/* Readable when a connection waits; -1 if it is closed. */
int inlet_fd(const struct inlet *inlet);
/* A stream socket that does not block; or -1 with errno. */
int inlet_accept(struct inlet *inlet);
/* No loop may still watch it. */
void inlet_close(struct inlet *inlet);

/* A connection to an engine by the ssh program, which runs `docker system dial-stdio` there. */
#pragma once

#include "executors/places/docker/endpoint.h"
#include "support/buffer.h"

struct ssh {
    /* 0 if none runs. */
    pid_t pid;
    /* Its stderr. */
    int complaints;
    /* Why it could not be started, as errno. */
    int failure;
};

/* Returns a socket that leads to the engine, or -1. With `checks_link`, the program ends by itself
 * after 20 s of a cut. In any case it dies when this process does. */
int ssh_start(struct ssh *ssh, const struct ssh_target *target, bool checks_link);
/* Ends it, and adds the end of what it printed to `said`, which may be NULL. */
void ssh_end(struct ssh *ssh, struct buffer *said);

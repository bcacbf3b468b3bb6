/* A connection to an engine by the ssh program, which runs `docker system dial-stdio` there. */
#pragma once

#include "executors/places/container/docker/endpoint.h"
#include "support/buffer.h"

struct ssh {
    /* 0 if none runs. */
    pid_t pid;
    /* Its stderr. */
    int complaints;
    /* Why it could not be started, as errno. */
    int failure;
};

/* Joins the socket `stream` to the engine. With `checks_link`, the program ends by itself after 20
 * s of a cut. In any case it dies when this process does. */
void ssh_start(struct ssh *ssh, const struct ssh_target *target, bool checks_link, int stream);
/* Ends it, and adds the end of what it printed to `said`, which may be NULL. */
void ssh_end(struct ssh *ssh, struct buffer *said);

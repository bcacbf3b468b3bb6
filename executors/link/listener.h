/* A Unix socket that listens, and may be watched by a loop. */
#pragma once

#include "support/loop.h"

#include <sys/un.h>

struct listener {
    struct loop *loop;
    /* -1 once it is closed. */
    int fd;
    struct sockaddr_un address;
};

/* `loop` may be NULL. False, with errno, on failure. */
bool listener_open(struct listener *listener, struct loop *loop, const char *path);
/* A socket that does not block; or -1, with errno, if nobody has called. */
int listener_accept(struct listener *listener);
/* Also removes its file. */
void listener_close(struct listener *listener);

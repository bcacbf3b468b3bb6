#include "executors/link/listener.h"

#include "support/cleanup.h"

#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>

bool listener_open(struct listener *listener, struct loop *loop, const char *path)
{
    *listener = (struct listener){loop, -1, {.sun_family = AF_UNIX}};
    snprintf(listener->address.sun_path, sizeof listener->address.sun_path, "%s", path);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&listener->address, sizeof listener->address) < 0 ||
        listen(fd, SOMAXCONN) < 0 || (loop && !loop_watch(loop, fd, EPOLLIN)))
        return false;
    listener->fd = take_descriptor(&fd);
    return true;
}

int listener_accept(struct listener *listener)
{
    return accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
}

void listener_close(struct listener *listener)
{
    if (listener->fd < 0)
        return;
    if (listener->loop)
        loop_watch(listener->loop, listener->fd, 0);
    close_descriptor(&listener->fd);
    unlink(listener->address.sun_path);
}

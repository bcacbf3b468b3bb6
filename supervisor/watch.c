#include "supervisor/watch.h"

#include <stddef.h>
#include <sys/epoll.h>

static int epoll = -1;

bool watch_open(void)
{
    epoll = epoll_create1(EPOLL_CLOEXEC);
    return epoll >= 0;
}

bool watch_set(struct watch *watch, int fd, uint32_t events)
{
    if (events == watch->events)
        return true;
    int change = !events ? EPOLL_CTL_DEL : watch->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    watch->events = events;
    return epoll_ctl(epoll, change, fd, &(struct epoll_event){events, {.ptr = watch}}) == 0;
}

/* One at a time, since serving one may free another. */
void watch_wait(int milliseconds)
{
    struct epoll_event event;
    if (epoll_wait(epoll, &event, 1, milliseconds) == 1) {
        struct watch *watch = event.data.ptr;
        watch->on_ready(watch);
    }
}

#include "support/loop.h"

#include "support/cleanup.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

/* The earliest time that a timerfd takes: zero would disarm it. */
#define AT_ONCE 1

cellkeep_status loop_open(struct loop *loop, cellkeep_error **error)
{
    *loop = LOOP_CLOSED;
    if ((loop->fd = epoll_create1(EPOLL_CLOEXEC)) >= 0 &&
        (loop->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) >= 0 &&
        (loop->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) >= 0 &&
        loop_watch(loop, loop->timer, EPOLLIN) && loop_watch(loop, loop->bell, EPOLLIN))
        return CELLKEEP_OK;
    cellkeep_status status = fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot make an event loop");
    loop_close(loop);
    return status;
}

void loop_close(struct loop *loop)
{
    close_descriptor(&loop->fd);
    close_descriptor(&loop->timer);
    close_descriptor(&loop->bell);
}

bool loop_watch(struct loop *loop, int fd, uint32_t events)
{
    struct epoll_event wanted = {.events = events, .data.fd = fd};
    if (!events)
        return epoll_ctl(loop->fd, EPOLL_CTL_DEL, fd, NULL) == 0;
    return epoll_ctl(loop->fd, EPOLL_CTL_MOD, fd, &wanted) == 0 ||
           epoll_ctl(loop->fd, EPOLL_CTL_ADD, fd, &wanted) == 0;
}

void loop_ring(struct loop *loop)
{
    int saved = errno;
    eventfd_write(loop->bell, 1);
    errno = saved;
}

void loop_begin_round(struct loop *loop)
{
    struct epoll_event events[LOOP_MAX_READY];
    loop->ready_count = epoll_wait(loop->fd, events, LOOP_MAX_READY, 0);
    for (int i = 0; i < loop->ready_count; i++)
        loop->ready[i] = events[i].data.fd;
    if (loop_take_ready(loop, loop->bell))
        eventfd_read(loop->bell, &(eventfd_t){0});
    loop->wake_at = NEVER;
}

bool loop_take_ready(struct loop *loop, int fd)
{
    for (int i = 0; i < loop->ready_count; i++) {
        if (loop->ready[i] == fd) {
            loop->ready[i] = loop->ready[--loop->ready_count];
            return true;
        }
    }
    return false;
}

bool loop_due(struct loop *loop, int64_t when)
{
    if (when <= clock_now())
        return true;
    if (when < loop->wake_at)
        loop->wake_at = when;
    return false;
}

bool loop_await(struct loop *loop, int fd, int64_t when)
{
    bool is_over = poll(&(struct pollfd){fd, POLLIN}, 1, 0) > 0 || loop_due(loop, when);
    loop_watch(loop, fd, is_over ? 0 : EPOLLIN);
    return is_over;
}

void loop_again(struct loop *loop)
{
    loop->wake_at = AT_ONCE;
}

bool loop_wants_again(const struct loop *loop)
{
    return loop->wake_at == AT_ONCE;
}

void loop_end_round(struct loop *loop)
{
    /* Setting the timer also clears it. One that has fired and is still wanted stays readable, and
     * one that is merely early costs a single round for nothing, which an idle owner is spared. */
    if (loop->wake_at == loop->armed_at ||
        (loop->wake_at != NEVER && loop->wake_at > loop->armed_at && loop->armed_at > clock_now()))
        return;
    struct itimerspec setting = {0};
    if (loop->wake_at != NEVER)
        setting.it_value = (struct timespec){loop->wake_at / SECOND, loop->wake_at % SECOND};
    timerfd_settime(loop->timer, TFD_TIMER_ABSTIME, &setting, NULL);
    loop->armed_at = loop->wake_at;
}

#include "supervisor/keeper_link.h"

#include "stream/undo_messages.h"
#include "supervisor/processes.h"
#include "supervisor/stream.h"
#include "supervisor/watch.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/socket.h>

static int keeper = -1;
static struct buffer incoming = {.ceiling = PACKET_MAX_SIZE + 2 * CHUNK_SIZE};

static void take_reports(struct watch *watch);
static struct watch reading = {take_reports};

static void lose_keeper(void)
{
    watch_set(&reading, keeper, 0);
    close_descriptor(&keeper);
    buffer_free(&incoming);
    processes_spare(0);
    stream_report((struct packet){PACKET_UNDO, FILES_CHANNEL, UNDO_LOST});
}

static void take_reports(struct watch *watch)
{
    (void)watch;
    char *room = buffer_reserve(&incoming, CHUNK_SIZE);
    ssize_t size = room ? recv(keeper, room, CHUNK_SIZE, MSG_DONTWAIT) : 0;
    if (size <= 0) {
        if (size == 0 || errno != EAGAIN)
            lose_keeper();
        return;
    }
    buffer_resize(&incoming, incoming.size + (size_t)size);
    size_t used = 0;
    for (struct packet report; packet_read(&incoming, &used, &report) == PACKET_WHOLE;)
        stream_report(report);
    buffer_drop_front(&incoming, used);
}

static bool start_keeper(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return false;
    pid_t pid = fork();
    if (pid == 0) {
        setsid();
        dup2(ends[1], STDIN_FILENO);
        dup2(ends[1], STDOUT_FILENO);
        execl("/proc/self/exe", KEEPER_NAME, "keeper", "0", NULL);
        _exit(1);
    }
    close(ends[1]);
    keeper = ends[0];
    processes_spare(pid);
    return pid > 0 && watch_set(&reading, keeper, EPOLLIN);
}

/* Requests are few and short, so a socket that is full has a keeper that is stuck. */
void keeper_link_serve(const struct packet *request)
{
    AUTO_BUFFER bytes = BUFFER(2 * PACKET_MAX_SIZE);
    packet_write(&bytes, *request);
    if (request->value == UNDO_OPEN) {
        watch_set(&reading, keeper, 0);
        close_descriptor(&keeper);
        buffer_free(&incoming);
    } else if (keeper < 0) {
        return;
    }
    if ((keeper < 0 && !start_keeper()) ||
        send(keeper, bytes.data, bytes.size, MSG_DONTWAIT | MSG_NOSIGNAL) != (ssize_t)bytes.size)
        lose_keeper();
}

#include "executors/workspace/keeper_process.h"

#include "executors/link/host_supervisor.h"
#include "executors/link/supervisor_program.h"
#include "stream/undo_messages.h"

#include <errno.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>

cellkeep_status keeper_process_start(struct keeper_process *keeper, struct loop *loop,
                                     cellkeep_error **error)
{
    char owner[16];
    int ends[2];
    snprintf(owner, sizeof owner, "%d", (int)getpid());
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot start a process for the copies");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    int program = program_acquire(error);
    if (program < 0)
        return CELLKEEP_UNAVAILABLE;
    pid_t pid;
    int failure = host_supervisor_spawn(
        &pid, program, theirs, (char *[]){KEEPER_NAME, "keeper", owner, NULL}, (char *[]){NULL});
    program_release();
    if ((errno = failure))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot start a process for the copies");
    *keeper = (struct keeper_process){pid, take_descriptor(&ours),
                                      BUFFER(PACKET_MAX_SIZE + 2 * CHUNK_SIZE)};
    loop_watch(loop, keeper->fd, EPOLLIN);
    return CELLKEEP_OK;
}

bool keeper_process_send(const struct keeper_process *keeper, struct packet request)
{
    AUTO_BUFFER bytes = BUFFER(2 * PACKET_MAX_SIZE);
    packet_write(&bytes, request);
    return send(keeper->fd, bytes.data, bytes.size, MSG_NOSIGNAL | MSG_DONTWAIT) ==
           (ssize_t)bytes.size;
}

bool keeper_process_receive(struct keeper_process *keeper, struct packet *packet)
{
    struct buffer *incoming = &keeper->incoming;
    while (packet_read(incoming, &keeper->taken, packet) != PACKET_WHOLE) {
        buffer_drop_front(incoming, keeper->taken);
        keeper->taken = 0;
        char *room = buffer_reserve(incoming, CHUNK_SIZE);
        ssize_t size = room ? recv(keeper->fd, room, CHUNK_SIZE, MSG_DONTWAIT) : 0;
        if (size < 0 && (errno == EAGAIN || errno == EINTR))
            return false;
        if (size <= 0) {
            /* It closes the socket only by ending. */
            if (room && waitpid(keeper->pid, NULL, 0) > 0)
                keeper->pid = -1;
            *packet = (struct packet){PACKET_UNDO, FILES_CHANNEL, UNDO_LOST};
            return true;
        }
        buffer_resize(incoming, incoming->size + (size_t)size);
    }
    return true;
}

void keeper_process_dismiss(const struct keeper_process *keeper)
{
    shutdown(keeper->fd, SHUT_WR);
}

void keeper_process_forget(struct keeper_process *keeper, struct loop *loop)
{
    if (!keeper->pid)
        return;
    /* Unlike close, shutdown works even if a fork of the caller holds a copy. */
    shutdown(keeper->fd, SHUT_RDWR);
    loop_watch(loop, keeper->fd, 0);
    close(keeper->fd);
    buffer_free(&keeper->incoming);
    reap_later(keeper->pid);
    keeper->pid = 0;
}

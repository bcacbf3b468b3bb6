/* A paused process: the session's own while the front looks it over, or a copy that is parked. The
 * front decides everything, and this carries it out. */
#include "kernel/checkpoint/checkpoint.h"
#include "kernel/checkpoint/entering.h"
#include "kernel/checkpoint/executing.h"
#include "kernel/checkpoint/image_entry.h"
#include "kernel/checkpoint/order_socket.h"
#include "kernel/checkpoint/seal.h"
#include "kernel/checkpoint/system.h"
#include "kernel/checkpoint/threads.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

struct pause {
    int socket;
    bool keeps_threads;
    bool is_copy;
    /* Not 0 in a borrower: how many lie between it and the memory's owner, with itself. */
    size_t borrows;
};

/* A copy that only makes further copies and then execs. It shares its source's memory, since to
 * copy that and free it again takes milliseconds. A fork's supervisor and front are such. */
static struct borrower {
    _Alignas(16) char stack[32 * 1024];
    struct pause pause;
    int socket;
    stack_t signal_stack;
} borrowers[2], *next_borrower;

/* A borrower's true copy comes out here, on the stack of the session's main thread. */
static jmp_buf way_home;
static int socket_at_home;

static void obey(struct pause *pause);

static void set_signal_mask(uint64_t mask, uint64_t *previous)
{
    CALL(rt_sigprocmask, SIG_SETMASK, &mask, previous, sizeof mask);
}

/* libc's fork, which lets libraries stop their threads. A sibling is a child's orphan. */
static long fork_without_threads(bool as_child)
{
    uint64_t pending = 0, child_signal = 1ULL << (SIGCHLD - 1);
    CALL(rt_sigpending, &pending, sizeof pending);
    long child = or_errno(fork());
    if (as_child || child < 0)
        return child;
    if (child == 0) {
        if (fork() != 0)
            CALL(exit_group, 0);
        return 0;
    }
    CALL(wait4, child, NULL, 0, NULL);
    if (!(pending & child_signal))
        CALL(rt_sigtimedwait, &child_signal, NULL, &(struct timespec){0}, sizeof child_signal);
    return child;
}

static void close_unless_kept(int number, int listing, void *kept)
{
    if (number != listing && number != *(int *)kept)
        CALL(close, number);
}

/* A copy that held on to pipes, ports or locks would change what the session sees. */
static void close_all_but(int kept)
{
#ifdef SYS_close_range
    if (CALL(close_range, 0, kept - 1, 0) == 0 && CALL(close_range, kept + 1, ~0U, 0) == 0)
        return;
#endif
    if (for_each_number("/proc/self/fd", close_unless_kept, &kept) < 0)
        CALL(exit_group, 1);
}

/* Returns a new copy's first answer. */
static long stand_alone(const struct pause *pause, int socket)
{
    CALL(dup3, socket, pause->socket, O_CLOEXEC);
    close_all_but(pause->socket);
    return CALL(setsid);
}

/* The bare system call runs no at-fork handler, and leaves the threads' stacks alone. */
static long fork_with_threads(bool as_child)
{
    return CALL(clone, (as_child ? 0 : CLONE_PARENT) | SIGCHLD, NULL, NULL, NULL, NULL);
}

static int begin_borrowing(void *data)
{
    struct borrower *self = data;
    CALL(sigaltstack, &self->signal_stack, NULL);
    order_socket_answer(self->pause.socket, stand_alone(&self->pause, self->socket), NULL, 0);
    obey(&self->pause);
    return 0;
}

/* Returns only in the caller. */
static long fork_borrower(bool as_child)
{
    struct borrower *self = next_borrower;
    int flags = CLONE_VM | (as_child ? 0 : CLONE_PARENT) | SIGCHLD;
    return or_errno(clone(begin_borrowing, self->stack + sizeof self->stack, flags, self));
}

static bool prepare_borrower(const struct pause *pause, int socket)
{
    if (!pause->is_copy || !pause->keeps_threads ||
        pause->borrows == sizeof borrowers / sizeof *borrowers)
        return false;
    struct borrower *self = next_borrower = &borrowers[pause->borrows];
    self->pause = *pause;
    self->pause.borrows++;
    self->socket = socket;
    CALL(sigaltstack, NULL, &self->signal_stack);
    return true;
}

/* Returns in both processes; in the copy, with its first answer. */
static long make_copy(struct pause *pause, struct received_order *received)
{
    if (received->descriptor < 0)
        return -EMFILE;
    long (*fork_so)(bool as_child) =
        pause->keeps_threads ? fork_with_threads : fork_without_threads;
    executing_tidy_up();
    if (received->order.values[2] && prepare_borrower(pause, received->descriptor))
        fork_so = fork_borrower;
    long child = received->order.kind == ORDER_ENTER ? entering_fork(received, fork_so)
                                                     : fork_so(received->order.values[0]);
    if (child != 0)
        return child;
    if (pause->borrows) {
        socket_at_home = received->descriptor;
        _longjmp(way_home, 1);
    }
    pause->is_copy = true;
    int socket = received->descriptor;
    received->descriptor = -1;
    return stand_alone(pause, socket);
}

static long place(struct received_order *received, int number, bool closes_on_exec)
{
    if (received->descriptor != number)
        return CALL(dup3, received->descriptor, number, closes_on_exec ? O_CLOEXEC : 0);
    received->descriptor = -1;
    return CALL(fcntl, number, F_SETFD, closes_on_exec ? FD_CLOEXEC : 0);
}

static long save(struct region region, int file)
{
    while (region.size) {
        long written = CALL(write, file, as_pointer(region.start), (size_t)region.size);
        if (written < 0)
            return written;
        region = (struct region){region.start + (uint64_t)written, region.size - (uint64_t)written};
    }
    return 0;
}

static long carry_out(struct pause *pause, struct received_order *received)
{
    const int64_t *values = received->order.values;
    const struct region *regions = received->payload;
    size_t region_count = received->size / sizeof *regions;
    long result = 0;
    switch (received->order.kind) {
    case ORDER_PING:
        return 0;
    case ORDER_SAVE:
        for (size_t i = 0; i < region_count && result == 0; i++)
            result = save(regions[i], received->descriptor);
        return result;
    case ORDER_COPY:
    case ORDER_ENTER:
        return make_copy(pause, received);
    case ORDER_PLACE:
        return place(received, (int)values[0], values[1]);
    case ORDER_LOCK:
        return CALL(
            fcntl, (int)values[0], F_SETLK,
            &(struct flock){.l_type = (short)values[1], .l_start = values[2], .l_len = values[3]});
    case ORDER_WATCH:
        return CALL(epoll_ctl, (int)values[0], EPOLL_CTL_ADD, (int)values[1],
                    &(struct epoll_event){(uint32_t)values[2], {.u64 = (uint64_t)values[3]}});
    case ORDER_MAP:
        return mmap(as_pointer((uint64_t)values[0]), (size_t)values[1], (int)values[2],
                    (int)values[3] | MAP_FIXED, received->descriptor, values[4]) == MAP_FAILED
                   ? -errno
                   : 0;
    case ORDER_ADVISE:
        return CALL(madvise, as_pointer((uint64_t)values[0]), (size_t)values[1], (int)values[2]);
    case ORDER_FIND_LOCKS:
        for (size_t i = 0; pause->keeps_threads && i < region_count; i++)
            threads_find_locks(regions[i]);
        return 0;
    case ORDER_ADOPT_ORPHANS:
        return CALL(prctl, PR_SET_CHILD_SUBREAPER, 1L, 0L, 0L, 0L);
    case ORDER_EXEC:
        return executing_run(received->descriptor, (size_t)values[0]);
    case ORDER_SEAL:
        return seal_this_thread() ? 0 : -ENOSYS;
    case ORDER_NOTE_ENTRY:
        return image_entry_note(received->payload, received->size);
    default:
        return -EINVAL;
    }
}

/* Answers, unless it fails. A socket belongs to the network of the process that made it. */
static long send_new_sockets(int socket, const int64_t *values)
{
    int made[2], family = (int)values[0], type = (int)values[1], protocol = (int)values[2];
    size_t count = values[3] ? 2 : 1;
    long result = values[3] ? CALL(socketpair, family, type, protocol, made)
                            : (made[0] = (int)CALL(socket, family, type, protocol));
    if (result < 0)
        return result;
    result = order_socket_answer(socket, 0, made, count);
    while (count)
        CALL(close, made[--count]);
    return result;
}

/* Returns when the process is to go on. A copy that the front lets go of ends here. */
static void obey(struct pause *pause)
{
    struct received_order received;
    while (order_socket_receive(pause->socket, &received) == 0) {
        long result;
        if (received.order.kind == ORDER_RESUME) {
            if (!pause->is_copy || !pause->keeps_threads ||
                threads_restart((long)received.order.values[0]) == 0)
                return;
            break;
        }
        if (received.order.kind == ORDER_LEND) {
            result = order_socket_answer(pause->socket, 0, received.payload,
                                         received.size / sizeof(int));
            if (result >= 0)
                continue;
        } else if (received.order.kind == ORDER_SOCKETS) {
            if ((result = send_new_sockets(pause->socket, received.order.values)) >= 0)
                continue;
        } else {
            result = carry_out(pause, &received);
        }
        if (received.descriptor >= 0)
            CALL(close, received.descriptor);
        order_socket_answer(pause->socket, result, NULL, 0);
    }
    if (pause->is_copy)
        CALL(exit_group, 0);
}

static void take_orders(struct pause *pause)
{
    if (_setjmp(image_entry_point))
        order_socket_answer(pause->socket, stand_alone(pause, image_entry_finish()), NULL, 0);
    if (_setjmp(way_home))
        order_socket_answer(pause->socket, stand_alone(pause, socket_at_home), NULL, 0);
    obey(pause);
}

bool checkpoint_pause(int socket, bool keep_threads)
{
    struct pause pause = {socket, keep_threads};
    uint64_t mask;
    set_signal_mask(~0ULL, &mask);
    long result = keep_threads ? threads_stop() : 0;
    order_socket_answer(socket, result < 0 ? result : CALL(getpid), NULL, 0);
    if (result == 0) {
        order_socket_send_descriptor_table(socket);
        take_orders(&pause);
    }
    if (!pause.is_copy)
        checkpoint_release_threads();
    set_signal_mask(mask, NULL);
    return pause.is_copy;
}

void checkpoint_await_loading(int socket)
{
    static uint64_t mask;
    set_signal_mask(~0ULL, &mask);
    if (_setjmp(image_entry_point)) {
        image_entry_finish();
        threads_restart(0);
        set_signal_mask(mask, NULL);
        return;
    }
    struct received_order received;
    order_socket_answer(socket, CALL(getpid), NULL, 0);
    while (order_socket_receive(socket, &received) == 0)
        order_socket_answer(socket, image_entry_note(received.payload, received.size), NULL, 0);
    CALL(exit_group, 0);
}

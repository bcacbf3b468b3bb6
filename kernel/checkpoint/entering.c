/* It takes two processes in between, which borrow the caller's memory and so cost no copy of it.
 * The first joins the namespaces, but only its children are in that of pids. The second forks
 * there and ends, which leaves the copy to the fork's process 1. */
#include "kernel/checkpoint/entering.h"

#include "kernel/checkpoint/system.h"

#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <setjmp.h>
#include <sys/prctl.h>
#include <sys/wait.h>

/* Room for the caller's own frames, above the borrowed stack. */
#define STACK_GAP 4096

struct entering {
    const struct received_order *received;
    long (*fork_so)(bool as_child);
    jmp_buf in_copy;
    volatile long result;
};

/* Joining a user namespace gives every capability in it. */
static long drop_rights(const struct received_order *received)
{
    for (long each = 0; CALL(prctl, PR_CAPBSET_DROP, each, 0L, 0L, 0L) == 0; each++)
        continue;
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    long result =
        CALL(capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3}, none);
    if (result == 0)
        result = CALL(prctl, PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L);
    struct sock_fprog filter = {(unsigned short)(received->size / sizeof(struct sock_filter)),
                                (struct sock_filter *)received->payload};
    return result < 0 || !filter.len
               ? result
               : CALL(seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &filter);
}

static void call_in_child(int (*function)(void *), struct entering *entering)
{
    char *stack = (char *)__builtin_frame_address(0) - STACK_GAP;
    long child = or_errno(clone(function, stack, CLONE_VM | CLONE_VFORK, entering));
    if (child < 0)
        entering->result = child;
    else
        CALL(wait4, child, NULL, __WALL, NULL);
}

static int fork_inside(void *data)
{
    struct entering *entering = data;
    long child = entering->fork_so(true);
    if (child == 0)
        _longjmp(entering->in_copy, 1);
    entering->result = child;
    return 0;
}

static int join(void *data)
{
    struct entering *entering = data;
    const int64_t *values = entering->received->order.values;
    long first = CALL(pidfd_open, (int)values[0], 0);
    long result = first < 0 ? first : CALL(setns, (int)first, (int)values[1]);
    if (result == 0)
        result = drop_rights(entering->received);
    if (result < 0)
        entering->result = result;
    else
        call_in_child(fork_inside, entering);
    return 0;
}

long entering_fork(const struct received_order *received, long (*fork_so)(bool as_child))
{
    struct entering entering = {received, fork_so, .result = -ECHILD};
    if (_setjmp(entering.in_copy))
        return 0;
    call_in_child(join, &entering);
    return entering.result;
}

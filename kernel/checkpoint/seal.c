/* A seccomp filter cannot be taken off, so it goes on a thread that lasts for one call. That thread
 * borrows the caller's stack and thread-local storage, so to Python it is the caller. */
#include "kernel/checkpoint/seal.h"

#include "kernel/checkpoint/checkpoint.h"
#include "kernel/checkpoint/system.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>

/* Room for the caller's own frames, above the borrowed stack. */
#define STACK_GAP 4096

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define REFUSE BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EROFS)
#define REFUSE_CALL(name) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), REFUSE
#define REFUSE_WRITING(name, flags)                                                                \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 4), LOAD(args[flags]),                      \
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, O_WRONLY | O_RDWR | O_CREAT | O_TRUNC, 0, 1), REFUSE, \
        ALLOW

/* It guards against a library's tidying up, and is no sandbox. */
static struct sock_filter rules[] = {
    LOAD(nr),
    REFUSE_CALL(unlinkat),
    REFUSE_CALL(renameat2),
    REFUSE_CALL(mkdirat),
    REFUSE_CALL(truncate),
    REFUSE_CALL(socket),
    REFUSE_CALL(kill),
    REFUSE_CALL(execve),
#ifdef SYS_renameat
    REFUSE_CALL(renameat),
#endif
#ifdef SYS_open
    REFUSE_CALL(unlink),
    REFUSE_CALL(rename),
    REFUSE_CALL(rmdir),
    REFUSE_CALL(mkdir),
    REFUSE_CALL(creat),
    REFUSE_WRITING(open, 1),
#endif
    REFUSE_WRITING(openat, 2),
    ALLOW,
};

struct sealed_call {
    void (*function)(void);
    bool done;
};

bool seal_this_thread(void)
{
    struct sock_fprog program = {sizeof rules / sizeof *rules, rules};
    return CALL(prctl, PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0 &&
           CALL(prctl, PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program, 0L, 0L) == 0;
}

static int seal_and_call(void *data)
{
    struct sealed_call *call = data;
    if (seal_this_thread()) {
        call->function();
        call->done = true;
    }
    return 0;
}

bool checkpoint_call_sealed(void (*function)(void))
{
    struct sealed_call call = {function};
    int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_VFORK;
    clone(seal_and_call, (char *)__builtin_frame_address(0) - STACK_GAP, flags, &call);
    return call.done;
}

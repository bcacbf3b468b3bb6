#include "supervisor/confinement.h"

#include "support/cleanup.h"

#include <errno.h>
#include <link.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define IS_LITTLE_ENDIAN (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
/* x86-64 has each call a second time, for x32, from this number on. */
#define FIRST_FOREIGN_CALL 0x40000000

#define LOAD(offset) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset)
#define ANSWER(action) BPF_STMT(BPF_RET | BPF_K, action)
#define ANSWER_IF(test, value, action)                                                             \
    BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, 1), ANSWER(action)
#define ANSWER_UNLESS(value, action)                                                               \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 1, 0), ANSWER(action)
#define ABSENT (SECCOMP_RET_ERRNO | ENOSYS)

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's name
extern const ElfW(Ehdr) __ehdr_start;

/* The caller's keyrings and a virtual machine's sockets to its host are in no namespace, and
 * io_uring can open a socket without the call. */
bool confinement_filter_calls(void)
{
    unsigned own_kind = __ehdr_start.e_machine | (sizeof(long) == 8 ? __AUDIT_ARCH_64BIT : 0) |
                        (IS_LITTLE_ENDIAN ? __AUDIT_ARCH_LE : 0);
    struct sock_filter steps[] = {
        LOAD(offsetof(struct seccomp_data, arch)),
        ANSWER_UNLESS(own_kind, ABSENT),
        LOAD(offsetof(struct seccomp_data, nr)),
        ANSWER_IF(BPF_JGE, FIRST_FOREIGN_CALL, ABSENT),
        ANSWER_IF(BPF_JEQ, SYS_add_key, ABSENT),
        ANSWER_IF(BPF_JEQ, SYS_keyctl, ABSENT),
        ANSWER_IF(BPF_JEQ, SYS_request_key, ABSENT),
        ANSWER_IF(BPF_JEQ, SYS_io_uring_setup, ABSENT),
        ANSWER_UNLESS(SYS_socket, SECCOMP_RET_ALLOW),
        LOAD(offsetof(struct seccomp_data, args) + (IS_LITTLE_ENDIAN ? 0 : 4)),
        ANSWER_IF(BPF_JEQ, AF_VSOCK, SECCOMP_RET_ERRNO | EAFNOSUPPORT),
        ANSWER(SECCOMP_RET_ALLOW),
    };
    /* Without the flag, older kernels turn on a defence that slows down all computing. */
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                   &(struct sock_fprog){COUNT(steps), steps}) == 0;
}

static bool can_fork_under(rlim_t limit, rlim_t ceiling)
{
    setrlimit(RLIMIT_NPROC, &(struct rlimit){limit, ceiling});
    pid_t pid = fork();
    if (pid == 0)
        _exit(0);
    return pid > 0 && waitpid(pid, NULL, 0) == pid;
}

/* Root is exempt, and before 5.14 Linux counted all of a user's processes. A trial tells. */
bool confinement_limit_processes(unsigned long most)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NPROC, &limit) < 0)
        return false;
    bool holds = !can_fork_under(1, limit.rlim_max) && can_fork_under(2, limit.rlim_max);
    if (holds)
        limit.rlim_cur = limit.rlim_max = most < limit.rlim_max ? most : limit.rlim_max;
    return setrlimit(RLIMIT_NPROC, &limit) == 0 && holds;
}

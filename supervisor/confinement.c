#include "supervisor/confinement.h"

#include "support/cleanup.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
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
#define REFUSED (SECCOMP_RET_ERRNO | EPERM)
/* Older headers lack them. They have these numbers on every processor. */
#define FCHMODAT2 452
#define OPEN_TREE_ATTR 467

/* Its lower 32 bits. */
#define LOAD_ARGUMENT(index)                                                                       \
    LOAD(offsetof(struct seccomp_data, args[index]) + (IS_LITTLE_ENDIAN ? 0 : 4))
#define SKIP_UNLESS(test, value, count) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, count)
/* Leaves the call's number loaded, as do the next two for any other call. */
#define ONLY_OWN_CALLS                                                                             \
    LOAD(offsetof(struct seccomp_data, arch)), ANSWER_UNLESS(own_kind(), ABSENT),                  \
        LOAD(offsetof(struct seccomp_data, nr)), ANSWER_IF(BPF_JGE, FIRST_FOREIGN_CALL, ABSENT)
#define REFUSE_BITS(call, argument, bits)                                                          \
    SKIP_UNLESS(BPF_JEQ, call, 4), LOAD_ARGUMENT(argument), ANSWER_IF(BPF_JSET, bits, REFUSED),    \
        ANSWER(SECCOMP_RET_ALLOW)
/* The mode follows the flags, and means something only if they make a file. */
#define REFUSE_NEW_MODE(call, flags, bits)                                                         \
    SKIP_UNLESS(BPF_JEQ, call, 6), LOAD_ARGUMENT(flags),                                           \
        SKIP_UNLESS(BPF_JSET, O_CREAT | (O_TMPFILE & ~O_DIRECTORY), 3),                            \
        LOAD_ARGUMENT((flags) + 1), ANSWER_IF(BPF_JSET, bits, REFUSED), ANSWER(SECCOMP_RET_ALLOW)
/* Only the soft limit is lowered, so that the library can raise it by what isolated forks may have:
 * Linux counts their processes as their source's too. So code may read it, and not set it. */
#define LOAD_HALF(index, half) LOAD(offsetof(struct seccomp_data, args[index]) + 4 * (size_t)(half))
#define KEEP_PROCESS_LIMIT                                                                         \
    SKIP_UNLESS(BPF_JEQ, SYS_setrlimit, 4), LOAD_ARGUMENT(0),                                      \
        ANSWER_IF(BPF_JEQ, RLIMIT_NPROC, REFUSED), ANSWER(SECCOMP_RET_ALLOW),                      \
        SKIP_UNLESS(BPF_JEQ, SYS_prlimit64, 10), LOAD_ARGUMENT(1),                                 \
        ANSWER_UNLESS(RLIMIT_NPROC, SECCOMP_RET_ALLOW), LOAD_HALF(2, 0),                           \
        ANSWER_UNLESS(0, REFUSED), LOAD_HALF(2, 1), ANSWER_UNLESS(0, REFUSED),                     \
        ANSWER(SECCOMP_RET_ALLOW)

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's name
extern const ElfW(Ehdr) __ehdr_start;

static unsigned own_kind(void)
{
    return __ehdr_start.e_machine | (sizeof(long) == 8 ? __AUDIT_ARCH_64BIT : 0) |
           (IS_LITTLE_ENDIAN ? __AUDIT_ARCH_LE : 0);
}

static bool install(struct sock_filter *steps, unsigned short count)
{
    struct sock_fprog program = {count, steps};
    /* Without the flag, older kernels turn on a defence that slows down all computing. gVisor does
     * not know it. */
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                    &program) == 0 ||
            syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) == 0);
}

/* A filter cannot tell a file from a folder, on which setgid is usual and harmless. So that bit is
 * refused only to root's user and group. openat2 and io_uring keep a mode where it cannot be seen.
 */
bool confinement_refuse_setuid(void)
{
    unsigned bits = S_ISUID | (getuid() && getgid() ? 0 : S_ISGID);
    struct sock_filter steps[] = {
        ONLY_OWN_CALLS,
        ANSWER_IF(BPF_JEQ, SYS_openat2, ABSENT),
        ANSWER_IF(BPF_JEQ, SYS_io_uring_setup, ABSENT),
        REFUSE_BITS(SYS_fchmod, 1, bits),
        REFUSE_BITS(SYS_fchmodat, 2, bits),
        REFUSE_BITS(FCHMODAT2, 2, bits),
        REFUSE_BITS(SYS_mknodat, 2, bits),
        REFUSE_NEW_MODE(SYS_openat, 2, bits),
#ifdef SYS_open
        REFUSE_BITS(SYS_chmod, 1, bits),
        REFUSE_BITS(SYS_creat, 1, bits),
        REFUSE_BITS(SYS_mknod, 1, bits),
        REFUSE_NEW_MODE(SYS_open, 1, bits),
#endif
        ANSWER(SECCOMP_RET_ALLOW),
    };
    return install(steps, COUNT(steps));
}

/* The caller's keyrings and a virtual machine's sockets to its host are in no namespace, and
 * io_uring can open a socket without the call. In a mount namespace of its own, code would not get
 * the mounts that hide later files; clone3 keeps its flags where they cannot be seen. Code has
 * every right in the namespaces of its isolated forks, and must not change their mounts. */
static void write_filter(struct buffer *program, unsigned refused_namespaces)
{
    struct sock_filter steps[] = {
        ONLY_OWN_CALLS,
        ANSWER_IF(BPF_JEQ, SYS_add_key, ABSENT),
        ANSWER_IF(BPF_JEQ, SYS_keyctl, ABSENT),
        ANSWER_IF(BPF_JEQ, SYS_request_key, ABSENT),
        ANSWER_IF(BPF_JEQ, SYS_io_uring_setup, ABSENT),
        ANSWER_IF(BPF_JEQ, SYS_clone3, ABSENT),
        ANSWER_IF(BPF_JEQ, SYS_mount, REFUSED),
        ANSWER_IF(BPF_JEQ, SYS_umount2, REFUSED),
        ANSWER_IF(BPF_JEQ, SYS_pivot_root, REFUSED),
        SKIP_UNLESS(BPF_JGE, SYS_open_tree, 2),
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, SYS_fspick, 1, 0),
        ANSWER(REFUSED),
        ANSWER_IF(BPF_JEQ, SYS_mount_setattr, REFUSED),
        ANSWER_IF(BPF_JEQ, OPEN_TREE_ATTR, REFUSED),
        REFUSE_BITS(SYS_clone, 0, refused_namespaces),
        REFUSE_BITS(SYS_unshare, 0, refused_namespaces),
        KEEP_PROCESS_LIMIT,
        ANSWER_UNLESS(SYS_socket, SECCOMP_RET_ALLOW),
        LOAD_ARGUMENT(0),
        ANSWER_IF(BPF_JEQ, AF_VSOCK, SECCOMP_RET_ERRNO | EAFNOSUPPORT),
        ANSWER(SECCOMP_RET_ALLOW),
    };
    buffer_append(program, steps, sizeof steps);
}

void confinement_write_forks_filter(struct buffer *program)
{
    write_filter(program, CLONE_NEWNS | CLONE_NEWUSER);
}

bool confinement_filter_calls(bool is_fork)
{
    AUTO_BUFFER program = BUFFER(MIB);
    if (is_fork)
        confinement_write_forks_filter(&program);
    else
        write_filter(&program, CLONE_NEWNS);
    return install((struct sock_filter *)(void *)program.data,
                   (unsigned short)(program.size / sizeof(struct sock_filter))) &&
           confinement_refuse_setuid();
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
        limit.rlim_cur = most < limit.rlim_max ? most : limit.rlim_max;
    return setrlimit(RLIMIT_NPROC, &limit) == 0 && holds;
}

/* A fork's processes must be copies of its source's, and can only enter namespaces that lie below
 * theirs. Code in a sandbox may neither make a mount namespace nor mount, so this program makes
 * them from the host, where it has every right over the source's. */
#include "supervisor/isolation/isolate.h"

#include "stream/protocol.h"
#include "supervisor/confinement.h"
#include "supervisor/isolation/layers.h"
#include "supervisor/isolation/user_namespace.h"
#include "supervisor/isolation/view.h"
#include "support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/nsfs.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

struct making {
    struct plan plan;
    bool is_root;
    /* Folders in the host's /proc. The second is this process's too, if the source has none. */
    int self, source;
    int program, hosts_proc, work_dir;
};

static int open_in(int folder, const char *name, int flags)
{
    return require(openat(folder, name, flags | O_CLOEXEC), ISOLATION_NAMESPACES, name);
}

static void join(int space, int kind)
{
    require(setns(space, kind), ISOLATION_NAMESPACES, "");
}

static void make_user_namespace(int self)
{
    if (!user_namespace_enter(self))
        give_up(ISOLATION_NAMESPACES, "user");
}

static void make_own_folders(struct making *making)
{
    require(unshare(CLONE_NEWNS), ISOLATION_NAMESPACES, "mnt");
    making->work_dir = layers_make(&making->plan);
    making->hosts_proc = view_take_whole("/proc");
    AUTO_BUFFER filter = BUFFER(MIB);
    if (!making->plan.keeps_host)
        confinement_write_forks_filter(&filter);
    unlink("run/" FILTER_FILE);
    if (filter.failed || !file_create(AT_FDCWD, "run/" FILTER_FILE, 0400, filter.data, filter.size))
        give_up(ISOLATION_FILES, FILTER_FILE);
}

static bool is_same_namespace(int one, int other)
{
    struct stat first, second;
    return fstat(one, &first) == 0 && fstat(other, &second) == 0 && first.st_ino == second.st_ino;
}

/* Bubblewrap may run code in a user namespace below the one that owns its mounts. */
static void descend_through_source(struct making *making)
{
    AUTO_CLOSE int mounts = open_in(making->source, "ns/mnt", O_RDONLY);
    AUTO_CLOSE int pids = open_in(making->source, "ns/pid", O_RDONLY);
    AUTO_CLOSE int users = open_in(making->source, "ns/user", O_RDONLY);
    AUTO_CLOSE int owner = require(ioctl(mounts, NS_GET_USERNS), ISOLATION_NAMESPACES, "");
    join(owner, CLONE_NEWUSER);
    make_own_folders(making);
    join(mounts, CLONE_NEWNS);
    view_follow_source(&making->plan);
    join(pids, CLONE_NEWPID);
    if (!is_same_namespace(users, owner))
        join(users, CLONE_NEWUSER);
    make_user_namespace(making->self);
    require(unshare(CLONE_NEWNS), ISOLATION_NAMESPACES, "mnt");
}

static void make_network(void)
{
    require(unshare(CLONE_NEWNET), ISOLATION_NAMESPACES, "net");
    AUTO_CLOSE int any = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    require(ioctl(any, SIOCSIFFLAGS, &loopback), ISOLATION_NAMESPACES, "net");
}

static void drop_capabilities(void)
{
    for (long each = 0; prctl(PR_CAPBSET_DROP, each, 0L, 0L, 0L) == 0; each++)
        continue;
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    require(
        syscall(SYS_capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3}, none),
        ISOLATION_PROCESSES, "");
    require(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L), ISOLATION_PROCESSES, "");
}

static void report_success(int work_dir)
{
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof work_dir)];
    } rights = {{CMSG_LEN(sizeof work_dir), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(rights.room + CMSG_LEN(0), &work_dir, sizeof work_dir);
    struct isolation_report report = {ISOLATION_DONE};
    struct msghdr message = {.msg_iov = &(struct iovec){&report, sizeof report},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = work_dir < 0 ? 0 : sizeof rights};
    require(sendmsg(ISOLATION_REPORT_FD, &message, MSG_NOSIGNAL), ISOLATION_PROCESSES, "");
}

static _Noreturn void become_supervisor(const struct making *making)
{
    view_mount_proc(making->hosts_proc, making->is_root);
    require(chdir("/"), ISOLATION_MOUNTS, "/");
    drop_capabilities();
    if (!making->plan.keeps_host && !confinement_filter_calls(true))
        give_up(ISOLATION_PROCESSES, "");
    report_success(making->work_dir);
    char *argv[] = {FORKED_SUPERVISOR_NAME, "forked", ENTERED_KERNEL_PID, NULL};
    fexecve(making->program, argv, making->plan.environment);
    _exit(1);
}

/* A new pid namespace can be made only from inside the source's. Its first process is given a
 * parent outside that, so that it is none of the source's own, and ends with the host's. */
static void start_supervisor(const struct making *making)
{
    pid_t inside = require(fork(), ISOLATION_PROCESSES, "");
    if (inside) {
        waitpid(inside, NULL, 0);
        return;
    }
    long first = syscall(SYS_clone, CLONE_NEWPID | CLONE_PARENT | SIGCHLD, NULL, NULL, NULL, NULL);
    require(first, errno == EAGAIN ? ISOLATION_PROCESSES : ISOLATION_NAMESPACES, "pid");
    if (!first)
        become_supervisor(making);
}

void isolate(void)
{
    fcntl(ISOLATION_PLAN_FD, F_SETFD, FD_CLOEXEC);
    fcntl(ISOLATION_REPORT_FD, F_SETFD, FD_CLOEXEC);
    struct making making = {.is_root = geteuid() == 0};
    struct plan *plan = &making.plan;
    plan_read(plan);
    making.self = open_in(AT_FDCWD, "/proc/self", O_PATH);
    making.source = plan->source
                        ? open_in(AT_FDCWD, make_text("/proc/%d", (int)plan->source), O_PATH)
                        : making.self;
    /* A sandbox has its own copy, since code must not reach the one that runs on the host. */
    making.program = open_in(making.source, "exe", O_PATH);
    if (plan->source) {
        descend_through_source(&making);
    } else {
        make_user_namespace(making.self);
        make_own_folders(&making);
    }
    require(unshare(CLONE_NEWIPC), ISOLATION_NAMESPACES, "ipc");
    if (!plan->keeps_host)
        make_network();
    view_lay_out(plan);
    /* The source's code will see the next two processes, which hold folders of the host. */
    require(prctl(PR_SET_DUMPABLE, 0L, 0L, 0L, 0L), ISOLATION_PROCESSES, "");
    start_supervisor(&making);
    _exit(0);
}

/* The supervisor program; see stream/protocol.h. It is linked statically, to run in any image. */
#include "stream/protector_messages.h"
#include "stream/sharing.h"
#include "supervisor/confinement.h"
#include "supervisor/container_removal.h"
#include "supervisor/isolation/isolate.h"
#include "supervisor/jobs.h"
#include "supervisor/lease.h"
#include "supervisor/one_program.h"
#include "supervisor/requests.h"
#include "supervisor/shared_memory.h"
#include "supervisor/sockets.h"
#include "supervisor/stream.h"
#include "supervisor/transfer.h"
#include "supervisor/undo/clone.h"
#include "supervisor/undo/keeper.h"
#include "supervisor/watch.h"
#include "supervisor/workspace.h"
#include "support/remove.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#define RETRY_SOCKETS_MS 5
#define MAX_TRIES_TO_CONNECT 4000

static int signals;
static bool must_end;

/* The owner's other descriptors would otherwise live as long as the session. */
static void close_from(int first)
{
    DIR *listing = opendir("/proc/self/fd");
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd >= first && fd != dirfd(listing))
            close(fd);
    }
    if (listing)
        closedir(listing);
}

/* Blocked rather than ignored, which children would inherit. Only SIGKILL ends the supervisor
 * without a clean-up. SIGTERM is how an engine stops a container. Anywhere else it may have been
 * sent to a whole service, whose server still needs its sessions in order to save them. */
static int catch_signals(bool is_container)
{
    sigset_t all, heeded;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    for (int number = 1; number < SIGRTMIN; number++)
        signal(number, SIG_DFL);
    sigemptyset(&heeded);
    sigaddset(&heeded, SIGCHLD);
    if (is_container)
        sigaddset(&heeded, SIGTERM);
    return signalfd(-1, &heeded, SFD_CLOEXEC | SFD_NONBLOCK);
}

static void take_signal(struct watch *watch)
{
    (void)watch;
    struct signalfd_siginfo caught;
    must_end = read(signals, &caught, sizeof caught) > 0 && caught.ssi_signo == SIGTERM;
    jobs_reap();
}

/* A child of the owner may hold the stream open, so the owner's own death counts too. */
static void take_owners_death(struct watch *watch)
{
    (void)watch;
    must_end = true;
}

static void serve(int owner, bool is_container)
{
    struct watch on_signal = {take_signal}, on_death = {take_owners_death};
    signals = catch_signals(is_container);
    if (!watch_open() || !stream_open(requests_serve) || !watch_set(&on_signal, signals, EPOLLIN) ||
        (owner >= 0 && !watch_set(&on_death, owner, EPOLLIN)))
        return;
    requests_open();
    jobs_reap();
    while (!must_end) {
        bool is_connecting = sockets_retry();
        bool is_busy = workspace_advance();
        stream_flush();
        int lease_left = lease_milliseconds_left();
        if (!stream_is_open() || !lease_left)
            return;
        is_busy |= transfer_can_advance();
        watch_wait(is_busy ? 0 : is_connecting ? RETRY_SOCKETS_MS : lease_left);
    }
}

static int watch_owner(pid_t owner)
{
    return getppid() == owner ? (int)syscall(SYS_pidfd_open, owner, 0) : -1;
}

static void start_enclosure(char **argv)
{
    pid_t pid = fork();
    if (pid != 0)
        return;
    for (int fd = 0; fd < ENCLOSED_DESCRIPTORS; fd++)
        dup2(FIRST_ENCLOSED_DESCRIPTOR + fd, fd);
    close_from(ENCLOSED_DESCRIPTORS);
    /* It would die of a signal to the whole service, and take the sandbox with it. */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    execve(argv[0], argv, (char *[]){NULL});
    perror(argv[0]);
    _exit(127);
}

static bool confine(const char *pids, bool is_required)
{
    unsigned long most = strtoul(pids, NULL, 10);
    if (most && !confinement_limit_processes(most) && is_required) {
        fputs(NO_PROCESS_LIMIT, stderr);
        return false;
    }
    if (confinement_filter_calls(false))
        return true;
    perror("cannot filter system calls");
    return false;
}

/* Takes the word that asks for it off the arguments. */
static bool confine_container(int *argc, char **argv)
{
    if (*argc < 3 || strcmp(argv[1], "container") != 0 ||
        strcmp(argv[*argc - 1], NO_SETUID_WORD) != 0)
        return true;
    --*argc;
    if ((getuid() && getgid()) || confinement_refuse_setuid())
        return true;
    perror("cannot keep code from making setuid programs");
    return false;
}

/* In a remote place, the socket may be yet to come. */
static bool take_stream_from(const char *path)
{
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    /* It belongs to whoever holds the stream, and outlives the supervisor that started it. */
    prctl(PR_SET_PDEATHSIG, 0);
    int fd = socket(AF_UNIX, SOCK_STREAM, 0), null = open("/dev/null", O_WRONLY);
    for (int tries = 0; connect(fd, (struct sockaddr *)&address, sizeof address) < 0; tries++)
        if (tries == MAX_TRIES_TO_CONNECT || usleep(RETRY_SOCKETS_MS * 1000) < 0)
            return false;
    return dup2(fd, STDIN_FILENO) >= 0 && dup2(fd, STDOUT_FILENO) >= 0 &&
           dup2(null, STDERR_FILENO) >= 0;
}

int main(int argc, char **argv)
{
    if (argc == 4 && strcmp(argv[1], "clone") == 0)
        return clone_work_dir(argv[2], argv[3]);
    if (argc == 4 && strcmp(argv[1], "cap") == 0)
        return shared_memory_cap(argv[2], argv[3]);
    if (argc == 2 && strcmp(argv[1], "isolate") == 0)
        isolate();
    if (!confine_container(&argc, argv))
        return 1;
    bool host = argc >= 3 && strcmp(argv[1], "host") == 0;
    bool forked = argc == 3 && strcmp(argv[1], "forked") == 0;
    bool beside = argc == 3 && strcmp(argv[1], "beside") == 0;
    bool keeper = argc == 3 && strcmp(argv[1], "keeper") == 0;
    bool program = argc > 4 && strcmp(argv[1], "program") == 0;
    pid_t given = host || forked || keeper || program ? (pid_t)strtol(argv[2], NULL, 10) : 0;
    prctl(PR_SET_NAME, forked || beside ? FORKED_SUPERVISOR_NAME : SUPERVISOR_NAME);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (chdir("/") < 0 || (beside && !take_stream_from(argv[2])))
        return 1;
    /* The owner may have left it ignored, and then no child can be waited for. */
    signal(SIGCHLD, SIG_DFL);
    if (host && argc > 4)
        start_enclosure(argv + 4);
    if (program)
        one_program_take_descriptors();
    close_from(STDERR_FILENO + 1);
    if (argc == 4 && strcmp(argv[1], "sandbox") == 0 &&
        !confine(argv[2], strcmp(argv[3], "required") == 0))
        return 1;
    if (program) {
        one_program_run(watch_owner(given), argv[3], argv + 4);
        return 0;
    }
    if (argc > 5 && strcmp(argv[1], "protector") == 0) {
        protector_serve(argv + 2);
        return 0;
    }
    if (keeper) {
        keeper_serve(watch_owner(given));
        return 0;
    }
    if (forked)
        jobs_adopt(FORKED_JOB, given);
    if (argc == 3 && strcmp(argv[1], "container") == 0)
        lease_set(1000 * (int)strtol(argv[2], NULL, 10));
    if (argc == 4 && strcmp(argv[1], "container") == 0)
        sharing_offer(argv[2], argv[3]);

    serve(host ? watch_owner(given) : -1, argc > 1 && strcmp(argv[1], "container") == 0);

    /* First, since the request may go through a proxy that runs below. */
    container_removal_send();
    /* Forks of a fork belong to whoever holds them, and pass to the supervisor above. */
    processes_kill_all(forked || beside);
    jobs_reap();
    workspace_close();
    if (host && argc > 3 && !requests_keep_folders())
        remove_tree(argv[3]);
    return 0;
}

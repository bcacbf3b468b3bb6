/* The supervisor program; see protocol.h. It is linked statically, to run in any image. */
#include "supervisor/container_removal.h"
#include "supervisor/jobs.h"
#include "supervisor/memory.h"
#include "supervisor/stream.h"
#include "support/cleanup.h"
#include "support/remove.h"

#include <dirent.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

static struct mark mark, baseline;
static char *discarded;
static bool keeps_folders;

/* The owner's other descriptors would otherwise live as long as the session. */
static void close_inherited(void)
{
    DIR *listing = opendir("/proc/self/fd");
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fd != dirfd(listing))
            close(fd);
    }
    if (listing)
        closedir(listing);
}

/* Blocked rather than ignored, which children would inherit. Only SIGKILL ends the supervisor
 * without a clean-up. */
static int catch_signals(void)
{
    sigset_t all, heeded;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    for (int number = 1; number < SIGRTMIN; number++)
        signal(number, SIG_DFL);
    sigemptyset(&heeded);
    sigaddset(&heeded, SIGCHLD);
    sigaddset(&heeded, SIGTERM);
    return signalfd(-1, &heeded, SFD_CLOEXEC | SFD_NONBLOCK);
}

static void acknowledge(void)
{
    jobs_reap();
    mark = mark_now();
    wire_report(REPORT_ACK, 0, memory_new_kills(), NULL, 0);
}

static void serve_request(void)
{
    struct packet request;
    char *payload;
    if (!wire_receive(&request, &payload))
        return;
    struct runner_processes runner = jobs_processes(request.job);
    runner.others = (const int32_t *)(void *)payload;
    runner.other_count = request.size / sizeof(int32_t);
    switch (request.type) {
    case REQUEST_SPAWN:
        jobs_spawn(&request, payload);
        break;
    case REQUEST_SETTLE:
        jobs_settle(request.job);
        break;
    case REQUEST_MARK:
        acknowledge();
        break;
    case REQUEST_INTERRUPT:
        processes_interrupt(&runner, mark_within(mark, request.value));
        break;
    case REQUEST_KILL:
        processes_kill_runner(&runner);
        break;
    case REQUEST_SWEEP:
        processes_sweep(&runner, mark_within(mark, request.value));
        acknowledge();
        break;
    case REQUEST_BASELINE:
        baseline = mark_now();
        break;
    case REQUEST_RESET:
        processes_sweep(&runner, baseline);
        acknowledge();
        break;
    case REQUEST_END:
        processes_kill_all(true);
        acknowledge();
        break;
    case REQUEST_REMOVE_CONTAINER:
        container_removal_set(payload, (size_t)request.value, request.size, request.job);
        break;
    case REQUEST_DISCARD:
        free(discarded);
        discarded = strdup(payload);
        break;
    case REQUEST_KEEP_FOLDERS:
        keeps_folders = true;
        break;
    default:
        break;
    }
}

static bool watch(int epoll, int *fd)
{
    return epoll_ctl(epoll, EPOLL_CTL_ADD, *fd, &(struct epoll_event){EPOLLIN, {.ptr = fd}}) == 0;
}

static void serve(int owner)
{
    int requests = STDIN_FILENO, signals = catch_signals(), epoll = epoll_create1(EPOLL_CLOEXEC);
    if (!watch(epoll, &requests) || !watch(epoll, &signals) ||
        (owner >= 0 && !watch(epoll, &owner)))
        return;
    wire_open(owner);
    jobs_open(epoll);
    memory_watch();
    mark = mark_now();
    wire_report(REPORT_HELLO, 0, getpid(), NULL, 0);
    jobs_reap();
    while (wire_is_open()) {
        struct epoll_event event;
        struct signalfd_siginfo caught;
        /* One at a time: epoll's order is the order of the output. */
        if (epoll_wait(epoll, &event, 1, -1) < 1)
            continue;
        if (event.data.ptr == &owner)
            return;
        if (event.data.ptr == &requests)
            serve_request();
        else if (event.data.ptr != &signals)
            jobs_forward(event.data.ptr);
        else if (read(signals, &caught, sizeof caught) > 0 && caught.ssi_signo == SIGTERM)
            return;
        else
            jobs_reap();
    }
}

int main(int argc, char **argv)
{
    bool host = argc >= 3 && strcmp(argv[1], "host") == 0;
    bool guest = argc == 3 && strcmp(argv[1], "guest") == 0;
    pid_t given = host || guest ? (pid_t)strtol(argv[2], NULL, 10) : 0;
    close_inherited();
    prctl(PR_SET_NAME, guest ? GUEST_NAME : SUPERVISOR_NAME);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (chdir("/") < 0)
        return 1;
    if (guest)
        jobs_adopt(GUEST_JOB, given);

    serve(host && getppid() == given ? (int)syscall(SYS_pidfd_open, given, 0) : -1);

    /* Forks of a guest belong to whoever holds them, and pass to the supervisor above. */
    processes_kill_all(guest);
    jobs_reap();
    container_removal_send();
    if (discarded)
        unlink(discarded);
    for (int i = 3; host && !keeps_folders && i < argc; i++)
        remove_tree(argv[i]);
    return 0;
}

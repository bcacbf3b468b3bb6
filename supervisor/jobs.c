#include "supervisor/jobs.h"

#include "supervisor/late_output.h"
#include "supervisor/stream.h"
#include "supervisor/watch.h"
#include "support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

/* Two pipes keep stdout and stderr apart but lose their order. So at first each pipe holds a single
 * write: a program cannot get ahead, and epoll, which lists pipes as they became ready, gives the
 * true order. That costs a switch for each write, so a job that prints more gets ordinary pipes. */
#define ORDERED_WRITES 4000
#define WIDE_PIPE_SIZE 65536

struct output {
    struct job *job;
    int reader;
    /* Held while the order is kept, since the mode is set through it. */
    int writer;
};

struct job {
    struct watch watch;
    /* An epoll descriptor of its two pipes, which keeps their order while it has no credit. */
    int pipes;
    /* What a pipe holds at the job's end is sent regardless, so this can fall below zero. */
    long credit;
    struct job *next;
    uint32_t id;
    pid_t pid;
    struct mark settled;
    bool ended;
    bool is_muted;
    unsigned writes;
    struct output outputs[2];
};

static struct job *jobs;

static void forward_next(struct watch *watch);

static struct job *add_job(uint32_t id)
{
    struct job *job = malloc(sizeof *job);
    if (job) {
        *job = (struct job){
            .watch = {forward_next},
            .pipes = -1,
            .credit = JOB_WINDOW,
            .next = jobs,
            .id = id,
            .outputs = {{job, -1, -1}, {job, -1, -1}},
        };
        jobs = job;
    }
    return job;
}

static struct job *find_job(uint32_t id)
{
    struct job *job = jobs;
    while (job && job->id != id)
        job = job->next;
    return job;
}

/* After its end a job's output is late output, which never waits for credit. */
static bool heed_credit(struct job *job)
{
    return job->pipes < 0 ||
           watch_set(&job->watch, job->pipes, job->ended || job->credit > 0 ? EPOLLIN : 0);
}

/* A job stays while a background process holds its pipes, which would block or die if nobody read.
 */
static void forget_finished_jobs(void)
{
    for (struct job **at = &jobs, *job; (job = *at);) {
        if (job->ended && job->outputs[0].reader < 0 && job->outputs[1].reader < 0) {
            *at = job->next;
            watch_set(&job->watch, job->pipes, 0);
            close_descriptor(&job->pipes);
            free(job);
        } else {
            at = &job->next;
        }
    }
}

static bool open_output(struct output *output)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    output->reader = ends[0];
    output->writer = ends[1];
    fcntl(output->reader, F_SETFL, O_NONBLOCK);
    if (fcntl(output->writer, F_SETFL, O_DIRECT) == 0)
        fcntl(output->writer, F_SETPIPE_SZ, 1);
    struct epoll_event wanted = {EPOLLIN | EPOLLET, {.ptr = output}};
    return epoll_ctl(output->job->pipes, EPOLL_CTL_ADD, output->reader, &wanted) == 0;
}

static void stop_keeping_order(struct job *job)
{
    for (struct output *output = job->outputs; output < job->outputs + 2; output++) {
        if (output->writer < 0)
            continue;
        fcntl(output->writer, F_SETFL, fcntl(output->writer, F_GETFL) & ~O_DIRECT);
        fcntl(output->writer, F_SETPIPE_SZ, WIDE_PIPE_SIZE);
        close_descriptor(&output->writer);
        struct epoll_event wanted = {EPOLLIN, {.ptr = output}};
        epoll_ctl(job->pipes, EPOLL_CTL_MOD, output->reader, &wanted);
    }
}

static ssize_t forward(struct output *output)
{
    static char data[WIDE_PIPE_SIZE];
    struct job *job = output->job;
    ssize_t size = read(output->reader, data, sizeof data);
    if (size == 0)
        close_descriptor(&output->reader);
    if (size > 0 && !job->ended) {
        enum packet_type type = output == job->outputs ? REPORT_STDOUT : REPORT_STDERR;
        stream_report((struct packet){type, job->id, 0, (uint32_t)size, data});
        job->credit -= size;
    } else if (size > 0 && !job->is_muted) {
        late_output_write(data, (size_t)size);
    }
    return size;
}

static void forward_next(struct watch *watch)
{
    struct job *job = (struct job *)watch;
    struct epoll_event event;
    if (epoll_wait(job->pipes, &event, 1, 0) != 1)
        return;
    struct output *output = event.data.ptr;
    forward(output);
    heed_credit(job);
    /* A program may also have widened the pipe itself; then an edge no longer means one write. */
    if (output->writer >= 0 &&
        (++job->writes >= ORDERED_WRITES || fcntl(output->writer, F_GETPIPE_SZ) > getpagesize()))
        stop_keeping_order(job);
}

bool jobs_take_credit(const struct packet *packet)
{
    struct job *job = packet->type == PACKET_CREDIT ? find_job(packet->channel) : NULL;
    if (job) {
        job->credit += packet->value;
        heed_credit(job);
    }
    return job;
}

/* Forwards what the pipe holds now, and not what a background process goes on adding. */
static void drain(struct output *output)
{
    int waiting = 0;
    if (output->reader >= 0)
        ioctl(output->reader, FIONREAD, &waiting);
    for (ssize_t size; waiting > 0 && (size = forward(output)) > 0;)
        waiting -= (int)size;
}

static void end_job(struct job *job, enum packet_type report, int value)
{
    drain(&job->outputs[0]);
    drain(&job->outputs[1]);
    stop_keeping_order(job);
    job->ended = true;
    heed_credit(job);
    stream_report((struct packet){report, job->id, value});
}

static _Noreturn void become(const struct job *job, const struct packet *request, int complaints)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    /* Safe here, unlike in the library: the supervisor has one thread. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(job->outputs[0].writer, STDOUT_FILENO);
    dup2(job->outputs[1].writer, STDERR_FILENO);

    char **argv = calloc((size_t)request->value + 1, sizeof *argv);
    const char *folder = packet_next_text(request, NULL), *word = folder;
    for (int i = 0; argv && word && (word = packet_next_text(request, word)); i++) {
        if (i < request->value)
            argv[i] = (char *)word;
        else
            putenv((char *)word);
    }
    int complaint[2] = {REPORT_NO_FOLDER, 0};
    /* A block may have removed the folder. */
    if (argv && argv[0] &&
        (chdir(folder) == 0 ||
         (errno == ENOENT && folder_make(folder, 0777) && chdir(folder) == 0))) {
        complaint[0] = REPORT_NO_PROGRAM;
        execvp(argv[0], argv);
    }
    complaint[1] = errno;
    _exit(write(complaints, complaint, sizeof complaint) < 0 ? 126 : 127);
}

void jobs_spawn(const struct packet *request)
{
    struct job *job = add_job(request->channel);
    int ends[2] = {-1, -1}, complaint[2];
    if (!job) {
        stream_report((struct packet){REPORT_NO_PROGRAM, request->channel, ENOMEM});
        return;
    }
    if ((job->pipes = epoll_create1(EPOLL_CLOEXEC)) < 0 || !heed_credit(job) ||
        !open_output(&job->outputs[0]) || !open_output(&job->outputs[1]) ||
        pipe2(ends, O_CLOEXEC) < 0 || (job->pid = fork()) < 0)
        end_job(job, REPORT_NO_PROGRAM, errno);
    else if (job->pid == 0)
        become(job, request, ends[1]);
    close_descriptor(&ends[1]);
    if (!job->ended && read(ends[0], complaint, sizeof complaint) == sizeof complaint)
        end_job(job, (enum packet_type)complaint[0], complaint[1]);
    close_descriptor(&ends[0]);
}

void jobs_adopt(uint32_t id, pid_t pid)
{
    struct job *job = add_job(id);
    if (job)
        job->pid = pid;
}

void jobs_settle(uint32_t id)
{
    struct job *job = find_job(id);
    if (job) {
        job->settled = mark_now();
        stop_keeping_order(job);
    }
}

void jobs_mute_ended(void)
{
    for (struct job *job = jobs; job; job = job->next)
        job->is_muted = job->ended;
}

struct runner_processes jobs_processes(uint32_t id)
{
    const struct job *job = find_job(id);
    if (!job || job->pid <= 0)
        return (struct runner_processes){.root = -1};
    return (struct runner_processes){.root = job->pid, .settled = job->settled};
}

void jobs_reap(void)
{
    int status;
    forget_finished_jobs();
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;)
        for (struct job *job = jobs; job; job = job->next)
            if (job->pid == pid && !job->ended)
                end_job(job, REPORT_EXIT, status);
}

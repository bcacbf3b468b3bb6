#include "supervisor/processes.h"

#include "stream/packet.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

/* A process that outlasts these has its SIGKILL pending, and runs no more code. */
#define SWEEP_MILLISECONDS 100
#define END_MILLISECONDS 500
#define FAMILY_TRIES 4

struct process {
    pid_t pid, parent, group, session;
    long long started;
    bool dead;
    /* The supervisor of a forked session. */
    bool is_fork;
    /* 0 unless it is chosen for a signal. */
    size_t depth;
};

/* In order of pid. It has at least those that may be signalled, and their ancestors up to here. */
struct process_table {
    struct process *rows;
    size_t count, capacity;
    pid_t self;
};

struct choice {
    bool (*wants)(const struct process_table *, const struct process *, const struct choice *);
    const struct runner_processes *runner;
    struct mark since;
    bool spare_forks;
};

static pid_t spared;

void processes_spare(pid_t pid)
{
    spared = pid;
}

static long long boot_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

static long long tick_at(long long milliseconds)
{
    return milliseconds * sysconf(_SC_CLK_TCK) / 1000;
}

static bool read_small(const char *path, char *text, size_t room)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, text, room - 1);
    text[size > 0 ? size : 0] = '\0';
    return size > 0;
}

struct mark mark_now(void)
{
    char text[128];
    read_small("/proc/loadavg", text, sizeof text);
    const char *last_pid = strrchr(text, ' ');
    return (struct mark){tick_at(boot_milliseconds()),
                         last_pid ? (pid_t)strtol(last_pid, NULL, 10) : 0};
}

struct mark mark_within(struct mark mark, int milliseconds)
{
    /* The margin is for the time that the request took to arrive. */
    long long tick = tick_at(boot_milliseconds() - milliseconds - 500);
    return tick > mark.tick ? (struct mark){tick, 0} : mark;
}

static bool runs_this_program(const char *pid)
{
    char path[NAME_MAX + 16];
    struct stat its, ours;
    snprintf(path, sizeof path, "/proc/%s/exe", pid);
    return stat(path, &its) == 0 && stat("/proc/self/exe", &ours) == 0 &&
           its.st_dev == ours.st_dev && its.st_ino == ours.st_ino;
}

static bool read_process(const char *name, struct process *process)
{
    enum {
        PARENT = 4,
        GROUP,
        SESSION,
        THREADS = 20,
        STARTED = 22
    };
    char path[NAME_MAX + 16], text[1024];
    snprintf(path, sizeof path, "/proc/%s/stat", name);
    char *at = read_small(path, text, sizeof text) ? strrchr(text, ')') : NULL;
    if (!at || strlen(at) < 4)
        return false;
    bool zombie = at[2] == 'Z' || at[2] == 'X';
    long long fields[STARTED + 1];
    at += 3;
    for (int i = PARENT; i <= STARTED; i++)
        fields[i] = strtoll(at, &at, 10);
    *process = (struct process){
        .pid = (pid_t)strtol(text, &at, 10),
        .parent = (pid_t)fields[PARENT],
        .group = (pid_t)fields[GROUP],
        .session = (pid_t)fields[SESSION],
        .started = fields[STARTED],
        /* A main thread that has exited shows as a zombie while the others run on. */
        .dead = zombie && fields[THREADS] <= 1,
    };
    /* Any process can take that name. */
    static const char fork_name[] = " (" FORKED_SUPERVISOR_NAME ")";
    /* One that was just started as /proc/PID/exe has yet to name itself. */
    static const char first_name[] = " (exe)";
    process->is_fork = (strncmp(at, fork_name, strlen(fork_name)) == 0 ||
                        strncmp(at, first_name, strlen(first_name)) == 0) &&
                       runs_this_program(name);
    return true;
}

static int compare_pids(const void *left, const void *right)
{
    return ((const struct process *)left)->pid - ((const struct process *)right)->pid;
}

/* False if it has gone. */
static bool add_process(struct process_table *table, const char *pid)
{
    if (table->count == table->capacity) {
        size_t capacity = 2 * table->capacity + 64;
        struct process *rows = reallocarray(table->rows, capacity, sizeof *rows);
        if (!rows)
            return false;
        table->rows = rows;
        table->capacity = capacity;
    }
    if (!read_process(pid, &table->rows[table->count]))
        return false;
    table->count++;
    return true;
}

static bool is_number(const struct dirent *entry)
{
    return entry->d_name[0] >= '1' && entry->d_name[0] <= '9';
}

static void add_everyone(struct process_table *table)
{
    DIR *listing = opendir("/proc");
    for (struct dirent *entry; listing && (entry = readdir(listing));)
        if (is_number(entry))
            add_process(table, entry->d_name);
    if (listing)
        closedir(listing);
}

static bool add_listed(struct process_table *table, const char *path)
{
    FILE *list = fopen(path, "re");
    bool is_whole = list;
    for (char pid[16]; is_whole && fscanf(list, "%15s", pid) == 1;)
        is_whole = add_process(table, pid);
    if (list)
        fclose(list);
    return is_whole;
}

static bool add_children(struct process_table *table, pid_t parent)
{
    char path[NAME_MAX + 48];
    snprintf(path, sizeof path, "/proc/%d/task", parent);
    DIR *threads = opendir(path);
    bool is_whole = threads;
    for (struct dirent *entry; is_whole && (entry = readdir(threads));) {
        snprintf(path, sizeof path, "/proc/%d/task/%s/children", parent, entry->d_name);
        is_whole = !is_number(entry) || add_listed(table, path);
    }
    if (threads)
        closedir(threads);
    return is_whole;
}

/* This process and those below it. False if some could not be read. */
static bool read_family(struct process_table *table, bool spare_forks)
{
    table->count = 0;
    bool is_whole = add_process(table, "self");
    for (size_t i = 0; is_whole && i < table->count; i++)
        if (!table->rows[i].dead && !(i && spare_forks && table->rows[i].is_fork))
            is_whole = add_children(table, table->rows[i].pid);
    return is_whole;
}

/* The lists of children can leave out one that moves to another parent meanwhile, so only two equal
 * readings count. */
static bool read_steady_family(struct process_table *table, bool spare_forks)
{
    struct process_table again = {0};
    bool is_steady = read_family(table, spare_forks) && read_family(&again, spare_forks) &&
                     again.count == table->count;
    for (size_t i = 0; is_steady && i < again.count; i++)
        is_steady =
            again.rows[i].pid == table->rows[i].pid && again.rows[i].dead == table->rows[i].dead;
    free(again.rows);
    return is_steady;
}

/* Reading all of /proc is the last resort: with many sessions, each would read all the others. */
static struct process_table read_table(bool spare_forks)
{
    struct process_table table = {.self = getpid()};
    bool is_read = false;
    for (int tries = 0; !is_read && tries < FAMILY_TRIES; tries++)
        is_read = read_steady_family(&table, spare_forks);
    if (!is_read) {
        table.count = 0;
        add_everyone(&table);
    }
    if (table.rows)
        qsort(table.rows, table.count, sizeof *table.rows, compare_pids);
    return table;
}

static const struct process *find(const struct process_table *table, pid_t pid)
{
    return bsearch(&(struct process){.pid = pid}, table->rows, table->count, sizeof *table->rows,
                   compare_pids);
}

static bool began_after(const struct process *process, struct mark mark)
{
    return process->started > mark.tick ||
           (process->started == mark.tick && process->pid > mark.last_pid);
}

static bool in_root_group(const struct process *process, const struct runner_processes *runner)
{
    return process->pid == runner->root ||
           (process->group == runner->root && !began_after(process, runner->settled));
}

static bool is_listed(pid_t pid, const struct runner_processes *runner)
{
    for (size_t i = 0; i < runner->other_count; i++)
        if ((pid_t)packet_number(runner->others + i * NUMBER_SIZE) == pid)
            return true;
    return pid == runner->root;
}

static bool is_runner(const struct process *process, const struct runner_processes *runner)
{
    return is_listed(process->pid, runner) || in_root_group(process, runner);
}

/* Whether `process` is ours. With `spare_forks`, a forked kernel's processes are not. */
static bool is_below(const struct process_table *table, const struct process *process,
                     bool spare_forks)
{
    for (size_t steps = 0; process && steps < table->count; steps++) {
        if (spare_forks && process->is_fork)
            return false;
        if (process->parent == table->self)
            return true;
        process = find(table, process->parent);
    }
    return false;
}

/* An orphan has lost its ancestors, but may share a session with an older background process. */
static bool in_older_session(const struct process_table *table, const struct process *process,
                             const struct choice *choice)
{
    bool older = false;
    for (size_t i = 0; i < table->count; i++) {
        const struct process *other = &table->rows[i];
        if (other->session == process->session && is_runner(other, choice->runner))
            return false;
        older |= other->session == process->session && !began_after(other, choice->since);
    }
    /* The kernel's own session says nothing, even once its leader has died. */
    return older && !is_listed(process->session, choice->runner);
}

/* A block's process is new, and was not started by a background process of an earlier block. */
static bool wants_block(const struct process_table *table, const struct process *process,
                        const struct choice *choice)
{
    if (is_runner(process, choice->runner))
        return false;
    for (const struct process *each = process; each && each->pid != table->self;
         each = find(table, each->parent))
        if (!began_after(each, choice->since) && !is_runner(each, choice->runner))
            return false;
    return !in_older_session(table, process, choice);
}

/* The kernel's other processes get the interrupt from its root, and must not get it twice. */
static bool wants_interrupted(const struct process_table *table, const struct process *process,
                              const struct choice *choice)
{
    return in_root_group(process, choice->runner) || wants_block(table, process, choice);
}

static bool wants_runner(const struct process_table *table, const struct process *process,
                         const struct choice *choice)
{
    (void)table;
    return is_runner(process, choice->runner);
}

static size_t depth_of(const struct process_table *table, const struct process *process)
{
    size_t depth = 0;
    for (; process && depth < table->count; depth++)
        process = find(table, process->parent);
    return depth;
}

static int compare_depths(const void *left, const void *right)
{
    const struct process *one = left, *other = right;
    if (one->depth == other->depth)
        return compare_pids(left, right);
    return one->depth < other->depth ? -1 : 1;
}

/* Parents come first, or a shell would live to print "Killed". Pids wrap, so theirs may be higher.
 */
static size_t signal_chosen(const struct choice *choice, int signal)
{
    struct process_table table = read_table(choice->spare_forks);
    for (size_t i = 0; i < table.count; i++) {
        struct process *process = &table.rows[i];
        if (!process->dead && process->pid != spared &&
            is_below(&table, process, choice->spare_forks) &&
            (!choice->wants || choice->wants(&table, process, choice)))
            process->depth = depth_of(&table, process);
    }
    if (table.rows)
        qsort(table.rows, table.count, sizeof *table.rows, compare_depths);
    size_t signalled = 0;
    for (size_t i = 0; i < table.count; i++)
        if (table.rows[i].depth)
            signalled += kill(table.rows[i].pid, signal) == 0;
    free(table.rows);
    return signalled;
}

/* Processes may fork while they are being killed, so look again until none is left. */
static void kill_chosen(const struct choice *choice, int milliseconds)
{
    long long give_up = boot_milliseconds() + milliseconds;
    for (int looks = 1; signal_chosen(choice, SIGKILL); looks++) {
        if (looks >= 3 && boot_milliseconds() > give_up)
            return;
        usleep(1000);
    }
}

void processes_interrupt(const struct runner_processes *runner, struct mark since)
{
    signal_chosen(&(struct choice){wants_interrupted, runner, since, true}, SIGINT);
}

void processes_kill_runner(const struct runner_processes *runner)
{
    signal_chosen(&(struct choice){wants_runner, runner, {0, 0}, true}, SIGKILL);
}

void processes_sweep(const struct runner_processes *runner, struct mark since)
{
    kill_chosen(&(struct choice){wants_block, runner, since, true}, SWEEP_MILLISECONDS);
}

void processes_kill_all(bool spare_forks)
{
    kill_chosen(&(struct choice){.spare_forks = spare_forks}, END_MILLISECONDS);
}

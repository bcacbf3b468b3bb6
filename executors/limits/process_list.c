#include "executors/limits/process_list.h"

#include "stream/protocol.h"
#include "support/clock.h"
#include "support/files.h"
#include "support/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#define WAIT_FOR_DEATH SECOND

static DIR *open_listing(int at, const char *path)
{
    int fd = openat(at, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        close_descriptor(&fd);
    return listing;
}

int process_open(const struct process_list *list, const struct process *process, const char *name,
                 int flags)
{
    AUTO_FREE char *path = text_format("%d/%s", process->pid, name);
    return path ? openat(list->folder, path, flags | O_CLOEXEC) : -1;
}

bool process_read(const struct process_list *list, const struct process *process, const char *name,
                  struct buffer *text)
{
    AUTO_CLOSE int fd = process_open(list, process, name, O_RDONLY);
    buffer_resize(text, 0);
    return fd >= 0 && file_read_all(fd, text);
}

int64_t process_field(const struct buffer *text, const char *label)
{
    const char *found = strstr(buffer_text(text), label);
    return found ? strtoll(found + strlen(label), NULL, 10) : 0;
}

/* False for one that has ended. The fields are numbered as in proc(5). */
static bool read_status(const struct process_list *list, struct process *process)
{
    enum {
        PARENT = 4,
        MINOR_FAULTS = 10,
        USER_TIME = 14,
        SYSTEM_TIME,
        THREADS = 20,
        ADDRESS_SPACE = 23,
        RESIDENT,
        STACK = 28
    };
    AUTO_BUFFER text = BUFFER(MIB);
    char *at = process_read(list, process, "stat", &text) ? strrchr(buffer_text(&text), ')') : NULL;
    if (!at || strlen(at) < strlen(") R "))
        return false;
    bool is_zombie = at[2] == 'Z' || at[2] == 'X';
    int64_t fields[STACK + 1];
    at += strlen(") R");
    for (int i = PARENT; i <= STACK; i++)
        fields[i] = strtoll(at, &at, 10);
    *process = (struct process){
        .pid = process->pid,
        .parent = (int)fields[PARENT],
        .ticks = fields[USER_TIME] + fields[SYSTEM_TIME],
        .page_faults = fields[MINOR_FAULTS],
        .address_space = fields[ADDRESS_SPACE],
        .resident = fields[RESIDENT],
        .stack = fields[STACK],
        .is_supervisor = process->pid == 1 || strstr(text.data, "(" SUPERVISOR_NAME ")") ||
                         strstr(text.data, "(" FORKED_SUPERVISOR_NAME ")"),
    };
    return !is_zombie || fields[THREADS] > 1;
}

/* A process whose first thread has ended shows its memory and its files only under another. */
static void follow_live_thread(const struct process_list *list, struct process *process)
{
    AUTO_FREE char *path = text_format("%d/task", process->pid);
    DIR *threads = path ? open_listing(list->folder, path) : NULL;
    for (struct dirent *entry; threads && !process->address_space && (entry = readdir(threads));) {
        struct process thread = {.pid = (int)strtol(entry->d_name, NULL, 10)};
        if (thread.pid && read_status(list, &thread))
            *process = thread;
    }
    if (threads)
        closedir(threads);
}

int processes_open(int supervisor)
{
    AUTO_CLOSE int folder =
        openat(supervisor, "root/proc", O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct statfs system;
    struct stat ours, theirs, listed;
    bool is_its_own = fstatfs(folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC &&
                      stat("/proc/self/ns/pid", &ours) == 0 &&
                      fstatat(supervisor, "ns/pid", &theirs, 0) == 0 &&
                      fstatat(folder, "1/ns/pid", &listed, 0) == 0 &&
                      theirs.st_ino != ours.st_ino && listed.st_ino == theirs.st_ino;
    return is_its_own ? take_descriptor(&folder) : -1;
}

struct reading {
    struct process_list list;
    struct buffer items;
};

static void read_process(void *data, int pid)
{
    struct reading *reading = data;
    struct process process = {.pid = pid};
    if (!pid || !read_status(&reading->list, &process))
        return;
    if (!process.address_space)
        follow_live_thread(&reading->list, &process);
    reading->list.count += buffer_append(&reading->items, &process, sizeof process);
    reading->list.items = (struct process *)(void *)reading->items.data;
}

struct process_list process_list_read(int processes)
{
    struct reading reading = {{.folder = processes}, BUFFER(GIB)};
    DIR *listing = open_listing(processes, ".");
    for (struct dirent *entry; listing && (entry = readdir(listing));)
        read_process(&reading, (int)strtol(entry->d_name, NULL, 10));
    if (listing)
        closedir(listing);
    return reading.list;
}

struct process_list process_list_read_family(int processes)
{
    struct reading reading = {{.folder = processes}, BUFFER(GIB)};
    processes_visit_family(processes, 1, read_process, &reading);
    return reading.list;
}

/* Appends their pids, each followed by a space. */
static void add_children(int processes, int pid, struct buffer *pids)
{
    AUTO_FREE char *path = text_format("%d/task", pid);
    DIR *threads = path ? open_listing(processes, path) : NULL;
    for (struct dirent *entry; threads && (entry = readdir(threads));) {
        AUTO_FREE char *name =
            *entry->d_name == '.' ? NULL : text_format("%s/children", entry->d_name);
        AUTO_CLOSE int fd = name ? openat(dirfd(threads), name, O_RDONLY | O_CLOEXEC) : -1;
        if (fd >= 0)
            file_read_all(fd, pids);
    }
    if (threads)
        closedir(threads);
}

void processes_visit_family(int processes, int pid, void (*visit)(void *data, int pid), void *data)
{
    AUTO_BUFFER waiting = BUFFER(64 * MIB);
    for (size_t taken = 0; pid > 0;) {
        visit(data, pid);
        add_children(processes, pid, &waiting);
        char *rest;
        pid = (int)strtol(buffer_text(&waiting) + taken, &rest, 10);
        taken = (size_t)(rest - buffer_text(&waiting));
    }
}

void process_list_free(struct process_list *list)
{
    free(list->items);
    *list = NO_PROCESSES;
}

static int64_t written_by_threads(const struct process_list *list, const struct process *process)
{
    AUTO_FREE char *path = text_format("%d/task", process->pid);
    AUTO_BUFFER counts = BUFFER(MIB);
    DIR *threads = path ? open_listing(list->folder, path) : NULL;
    int64_t sum = 0;
    for (struct dirent *entry; threads && (entry = readdir(threads));) {
        AUTO_FREE char *name = text_format("task/%s/io", entry->d_name);
        if (name && *entry->d_name != '.' && process_read(list, process, name, &counts))
            sum += process_field(&counts, "\nwrite_bytes:");
    }
    if (threads)
        closedir(threads);
    return sum;
}

void process_list_count_writes(struct process_list *list)
{
    AUTO_BUFFER counts = BUFFER(MIB);
    for (struct process *each = list->items; each < list->items + list->count; each++) {
        process_read(list, each, "io", &counts);
        each->all_written =
            process_field(&counts, "\nwchar:") + process_field(&counts, "\nwrite_bytes:");
        each->own_written = written_by_threads(list, each);
    }
}

const struct process *process_list_find(const struct process_list *list, int pid)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].pid == pid)
            return &list->items[i];
    return NULL;
}

int64_t process_list_activity(const struct process_list *list)
{
    int64_t sum = 0;
    for (size_t i = 0; i < list->count; i++)
        sum += list->items[i].pid + list->items[i].ticks + list->items[i].page_faults;
    return sum;
}

const struct process *process_list_heaviest(const struct process_list *list)
{
    const struct process *found = NULL;
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].pid != 1 && list->items[i].weight > (found ? found->weight : 0))
            found = &list->items[i];
    return found;
}

void process_kill(const struct process_list *list, const struct process *process)
{
    /* A thread's folder cannot stand for its process. */
    AUTO_BUFFER status = BUFFER(MIB);
    process_read(list, process, "status", &status);
    struct process leader = {.pid = (int)process_field(&status, "\nTgid:")};
    if (leader.pid <= 1)
        return;
    AUTO_CLOSE int handle = process_open(list, &leader, ".", O_RDONLY | O_DIRECTORY);
    if (handle < 0 || syscall(SYS_pidfd_send_signal, handle, SIGKILL, NULL, 0) < 0)
        return;
    for (int64_t deadline = clock_now() + WAIT_FOR_DEATH;
         read_status(list, &leader) && clock_now() < deadline;)
        usleep(1000);
}

void process_visit_deleted_files(const struct process_list *list, const struct process *process,
                                 void (*visit)(void *data, const struct stat *, bool is_in_memory),
                                 void *data)
{
    AUTO_FREE char *path = text_format("%d/fd", process->pid);
    DIR *listing = path ? open_listing(list->folder, path) : NULL;
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        struct stat status;
        struct statfs system;
        if (fstatat(dirfd(listing), entry->d_name, &status, 0) < 0 || !S_ISREG(status.st_mode) ||
            status.st_nlink)
            continue;
        AUTO_CLOSE int handle = openat(dirfd(listing), entry->d_name, O_PATH | O_CLOEXEC);
        if (fstatfs(handle, &system) == 0)
            visit(data, &status, system.f_type == TMPFS_MAGIC);
    }
    if (listing)
        closedir(listing);
}

bool file_set_has(const struct buffer *set, dev_t device, ino_t inode)
{
    const uint64_t key[] = {device, inode};
    for (size_t at = 0; at < set->size; at += sizeof key)
        if (memcmp(set->data + at, key, sizeof key) == 0)
            return true;
    return false;
}

bool file_set_add(struct buffer *set, dev_t device, ino_t inode)
{
    const uint64_t key[] = {device, inode};
    if (file_set_has(set, device, inode))
        return false;
    buffer_append(set, key, sizeof key);
    return true;
}

void processes_visit_all(void (*visit)(void *data, pid_t pid, int folder), void *data)
{
    DIR *listing = opendir("/proc");
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        AUTO_CLOSE int folder =
            pid ? openat(dirfd(listing), entry->d_name, O_PATH | O_CLOEXEC) : -1;
        if (folder >= 0)
            visit(data, pid, folder);
    }
    if (listing)
        closedir(listing);
}

#include "executors/limits/memory_use.h"

#include "support/files.h"
#include "support/mount_path.h"
#include "support/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

/* What Linux keeps for each file in memory, however empty. */
#define INODE_SIZE 1024
/* In a set of files, it stands for a whole file system. */
#define ALL_INODES 0

struct tally {
    const struct process_list *list;
    struct process *process;
    /* Sets of files: those that are counted, and the mount namespaces that were looked at. */
    struct buffer counted, namespaces;
    int64_t bytes;
};

static void tally_free(struct tally *tally)
{
    buffer_free(&tally->counted);
    buffer_free(&tally->namespaces);
}

/* One of the machine's own, such as its /tmp, holds the files of others too. */
static bool is_mounted_here(const char *device)
{
    AUTO_BUFFER mounts = BUFFER(64 * MIB);
    AUTO_FREE char *word = text_format(" %s ", device);
    return word && file_read("/proc/self/mountinfo", &mounts) && strstr(buffer_text(&mounts), word);
}

static void add_mount(struct tally *tally, char *line)
{
    enum {
        DEVICE = 2,
        PATH = 4,
        MODES
    };
    char *fields[MODES + 1];
    if (!strstr(line, " - tmpfs "))
        return;
    for (size_t i = 0; i < COUNT(fields); i++)
        fields[i] = strsep(&line, " ");
    if (!line || !text_starts(fields[MODES], "rw") || is_mounted_here(fields[DEVICE]))
        return;
    mount_path_unescape(fields[PATH]);
    AUTO_FREE char *path = text_format("root%s", fields[PATH]);
    AUTO_CLOSE int handle = path ? process_open(tally->list, tally->process, path, O_PATH) : -1;
    struct stat status;
    struct statfs system;
    AUTO_FREE char *device = fstat(handle, &status) == 0 && fstatfs(handle, &system) == 0
                                 ? text_format("%u:%u", major(status.st_dev), minor(status.st_dev))
                                 : NULL;
    if (text_equals(device, fields[DEVICE]) &&
        file_set_add(&tally->counted, status.st_dev, ALL_INODES))
        tally->bytes += (int64_t)((system.f_blocks - system.f_bfree) * system.f_bsize +
                                  (system.f_files - system.f_ffree) * INODE_SIZE);
}

static void add_file_systems(struct tally *tally)
{
    AUTO_CLOSE int space = process_open(tally->list, tally->process, "ns/mnt", O_PATH);
    AUTO_BUFFER mounts = BUFFER(64 * MIB);
    struct stat status;
    if (fstat(space, &status) < 0 ||
        !file_set_add(&tally->namespaces, status.st_dev, status.st_ino) ||
        !process_read(tally->list, tally->process, "mountinfo", &mounts))
        return;
    for (char *rest = mounts.data, *line; (line = strsep(&rest, "\n"));)
        add_mount(tally, line);
}

static void add_deleted_file(void *data, const struct stat *status, bool is_in_memory)
{
    struct tally *tally = data;
    if (!is_in_memory)
        return;
    tally->process->weight += status->st_blocks * S_BLKSIZE;
    if (!file_set_has(&tally->counted, status->st_dev, ALL_INODES) &&
        file_set_add(&tally->counted, status->st_dev, status->st_ino))
        tally->bytes += status->st_blocks * S_BLKSIZE;
}

static void add_open_files(struct tally *tally)
{
    process_visit_deleted_files(tally->list, tally->process, add_deleted_file, tally);
}

/* The process's share of shared memory that was not counted as a file. */
static int64_t shared_kib(const struct tally *tally)
{
    AUTO_BUFFER text = BUFFER(GIB);
    process_read(tally->list, tally->process, "smaps", &text);
    int64_t kib = 0;
    bool counts = false;
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
        char modes[5];
        unsigned high, low;
        unsigned long inode;
        // NOLINTNEXTLINE(cert-err34-c): Linux wrote the numbers
        if (sscanf(line, "%*x-%*x %4s %*x %x:%x %lu", modes, &high, &low, &inode) == 4)
            counts = modes[3] == 's' && high == 0 &&
                     (text_ends(line, " (deleted)") || strstr(line, "[anon_shmem:")) &&
                     !file_set_has(&tally->counted, makedev(high, low), ALL_INODES) &&
                     !file_set_has(&tally->counted, makedev(high, low), inode);
        else if (counts && text_starts(line, "Pss:"))
            kib += strtoll(line + strlen("Pss:"), NULL, 10);
    }
    return kib;
}

static bool borrows_parents_memory(const struct process_list *list, const struct process *process)
{
    const struct process *parent = process_list_find(list, process->parent);
    /* A child that has its own memory takes page faults from its first instruction on. */
    return parent && parent->address_space == process->address_space &&
           parent->resident == process->resident && parent->stack == process->stack &&
           process->page_faults < 16;
}

static void add_pages(struct tally *tally)
{
    AUTO_BUFFER text = BUFFER(MIB);
    if (borrows_parents_memory(tally->list, tally->process))
        return;
    process_read(tally->list, tally->process, "smaps_rollup", &text);
    /* Before Linux 5.3 only the sum is told. */
    bool has_parts = strstr(buffer_text(&text), "\nPss_Anon:");
    int64_t kib = process_field(&text, has_parts ? "\nPss_Anon:" : "\nPss:") +
                  process_field(&text, "\nSwapPss:");
    if (process_field(&text, "\nPss_Shmem:"))
        kib += shared_kib(tally);
    process_read(tally->list, tally->process, "status", &text);
    kib += process_field(&text, "\nVmPTE:");
    tally->process->weight += kib * (int64_t)KIB;
    tally->bytes += kib * (int64_t)KIB;
}

int64_t memory_use_measure(struct process_list *list)
{
    /* Each step leaves out what those before it have counted. */
    static void (*const steps[])(struct tally *) = {add_file_systems, add_open_files, add_pages};
    CLEANUP(tally_free)
    struct tally tally = {.list = list, .counted = BUFFER(64 * MIB), .namespaces = BUFFER(MIB)};
    for (size_t step = 0; step < COUNT(steps); step++)
        for (size_t i = 0; i < list->count; i++) {
            tally.process = &list->items[i];
            steps[step](&tally);
        }
    return tally.bytes;
}

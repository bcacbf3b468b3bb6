#include "support/room.h"

#include "support/files.h"
#include "support/handles.h"
#include "support/text.h"

#include <dirent.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* What one version of control groups calls a resource's things. The cache of files, where there is
 * one, counts as used, but can be taken back. */
struct controller {
    const char *in_own_list, *mount, *limit, *use, *active_cache, *inactive_cache;
};

#define VERSIONS 2

static const struct controller memory_controllers[VERSIONS] = {
    {":memory:/", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
     "\ntotal_active_file ", "\ntotal_inactive_file "},
    {"0::/", "/sys/fs/cgroup", "memory.max", "memory.current", "\nactive_file ",
     "\ninactive_file "},
};

static const struct controller task_controllers[VERSIONS] = {
    {":pids:/", "/sys/fs/cgroup/pids", "pids.max", "pids.current", NULL, NULL},
    {"0::/", "/sys/fs/cgroup", "pids.max", "pids.current", NULL, NULL},
};

/* The number that follows `label` in the file; 0 if there is none. */
static size_t read_number(const char *folder, const char *name, const char *label)
{
    AUTO_FREE char *path = text_format("%s/%s", folder, name);
    AUTO_BUFFER text = BUFFER(MIB);
    const char *found = path && file_read(path, &text) ? strstr(buffer_text(&text), label) : NULL;
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

static void narrow(struct room *room, size_t limit, size_t used)
{
    room->limit = MIN(room->limit, limit);
    room->free = MIN(room->free, limit - MIN(used, limit));
}

static size_t use_of_group(const struct controller *controller, const char *group)
{
    size_t used = read_number(group, controller->use, "");
    if (!controller->active_cache)
        return used;
    size_t cache = read_number(group, "memory.stat", controller->active_cache) +
                   read_number(group, "memory.stat", controller->inactive_cache);
    return used - MIN(cache, used);
}

/* Goes from the group at `path` up, and cuts `path` short. */
static void narrow_to_group(struct room *room, size_t machines_limit,
                            const struct controller *controller, char *path)
{
    for (char *end = strchr(path, '\0'); end; end = strrchr(path, '/')) {
        *end = '\0';
        AUTO_FREE char *group = text_format("%s%s", controller->mount, path);
        size_t limit = group ? read_number(group, controller->limit, "") : 0;
        if (limit && limit < machines_limit)
            narrow(room, limit, use_of_group(controller, group));
    }
}

static struct room within_own_groups(struct room machine, const struct controller *controllers)
{
    struct room room = machine;
    AUTO_BUFFER groups = BUFFER(MIB);
    file_read("/proc/self/cgroup", &groups);
    for (char *rest = groups.data, *line; (line = strsep(&rest, "\n"));) {
        for (size_t i = 0; i < VERSIONS; i++) {
            if (strstr(line, controllers[i].in_own_list))
                narrow_to_group(&room, machine.limit, &controllers[i], strchr(line, '/'));
        }
    }
    return room;
}

struct room room_in_machines_memory(void)
{
    size_t all = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    size_t available = read_number("/proc", "meminfo", "MemAvailable:") * KIB;
    return (struct room){all, available ? available : all};
}

struct room room_in_memory(void)
{
    return within_own_groups(room_in_machines_memory(), memory_controllers);
}

struct room room_for_tasks(void)
{
    struct room machine = {SIZE_MAX, SIZE_MAX};
    size_t used = read_number("/proc", "loadavg", "/");
    size_t most_ids = read_number("/proc/sys/kernel", "pid_max", "");
    size_t most_threads = read_number("/proc/sys/kernel", "threads-max", "");
    if (most_ids)
        narrow(&machine, most_ids, used);
    if (most_threads)
        narrow(&machine, most_threads, used);
    return within_own_groups(machine, task_controllers);
}

/* SIZE_MAX if there is none left even to count them with. */
static size_t count_descriptors(void)
{
    /* From Linux 6.2, which spares a listing that grows with the sessions. */
    struct stat status;
    if (stat("/proc/self/fd", &status) < 0)
        return 0;
    if (status.st_size > 0)
        return (size_t)status.st_size;
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return SIZE_MAX;
    size_t count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

struct room room_for_descriptors(void)
{
    struct room room = {SIZE_MAX, SIZE_MAX};
    struct rlimit limits;
    if (getrlimit(RLIMIT_NOFILE, &limits) == 0)
        narrow(&room, limits.rlim_cur, count_descriptors());
    return room;
}

#include "executors/limits/control_group.h"

#include "executors/limits/process_list.h"
#include "support/files.h"
#include "support/text.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/xattr.h>

#define ROOT "/sys/fs/cgroup"
#define PREFIX "cellkeep-sandbox-"

static bool read_file(const char *group, const char *name, struct buffer *text)
{
    AUTO_FREE char *path = text_format("%s/%s", group, name);
    return path && file_read(path, text);
}

static bool write_number(const char *group, const char *name, int64_t number)
{
    AUTO_FREE char *path = text_format("%s/%s", group, name);
    AUTO_CLOSE int fd = path ? open(path, O_WRONLY | O_CLOEXEC) : -1;
    return fd >= 0 && dprintf(fd, "%" PRId64, number) > 0;
}

/* A group that has processes cannot give its children a limit, so a delegated one has the caller in
 * a child, as systemd's DelegateSubgroup= does. Any other parent is not ours to add to. */
static char *find_delegated_group(void)
{
    AUTO_BUFFER own = BUFFER(MIB);
    if (!file_read("/proc/self/cgroup", &own) || !text_starts(buffer_text(&own), "0::/"))
        return NULL;
    *strrchr(own.data, '/') = '\0';
    AUTO_FREE char *parent = text_format(ROOT "%s", own.data + strlen("0::"));
    char mark = '0';
    if (parent && getxattr(parent, "user.delegate", &mark, 1) < 0)
        getxattr(parent, "trusted.delegate", &mark, 1);
    if (mark != '1')
        return NULL;
    AUTO_FREE char *path = text_format("%s/cgroup.subtree_control", parent);
    AUTO_CLOSE int fd = path ? open(path, O_WRONLY | O_CLOEXEC) : -1;
    return fd >= 0 && dprintf(fd, "+memory") > 0 ? TAKE(parent) : NULL;
}

/* Those of callers that were killed. Linux refuses to remove one that has a process. */
static void remove_leftovers(const char *parent)
{
    AUTO_FREE char *pattern = text_format("%s/" PREFIX "*", parent);
    glob_t found;
    if (!pattern || glob(pattern, 0, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        AUTO_FREE char *process = text_format("/proc/%s", strrchr(found.gl_pathv[i], '-') + 1);
        if (process && access(process, F_OK) < 0)
            rmdir(found.gl_pathv[i]);
    }
    globfree(&found);
}

char *control_group_make(pid_t pid, int64_t limit)
{
    AUTO_FREE char *parent = find_delegated_group();
    AUTO_FREE char *group = parent ? text_format("%s/" PREFIX "%d", parent, (int)pid) : NULL;
    if (!group)
        return NULL;
    remove_leftovers(parent);
    if (mkdir(group, 0755) < 0)
        return NULL;
    write_number(group, "memory.swap.max", 0);
    if (write_number(group, "memory.max", limit) && write_number(group, "cgroup.procs", pid))
        return TAKE(group);
    rmdir(group);
    return NULL;
}

static void move_in(void *group, int pid)
{
    write_number(group, "cgroup.procs", pid);
}

void control_group_gather(char *group, pid_t pid)
{
    AUTO_CLOSE int processes = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    processes_visit_family(processes, pid, move_in, group);
}

int64_t control_group_kills(const char *group)
{
    AUTO_BUFFER events = BUFFER(MIB);
    return group && read_file(group, "memory.events", &events)
               ? process_field(&events, "\noom_kill ")
               : 0;
}

void control_group_remove(char *group)
{
    if (group)
        rmdir(group);
    free(group);
}

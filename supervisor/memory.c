#include "supervisor/memory.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int counter = -1;
static long seen;

static void try_group(const char *root, const char *group, const char *file)
{
    char path[PATH_MAX];
    if (counter < 0 && snprintf(path, sizeof path, "%s%s/%s", root, group, file) < PATH_MAX)
        counter = open(path, O_RDONLY | O_CLOEXEC);
}

void memory_watch(void)
{
    char line[PATH_MAX];
    FILE *groups = fopen("/proc/self/cgroup", "re");
    while (groups && fgets(line, sizeof line, groups)) {
        line[strcspn(line, "\n")] = '\0';
        const char *version_1 = strstr(line, ":memory:");
        if (version_1) {
            try_group("/sys/fs/cgroup/memory", version_1 + strlen(":memory:"),
                      "memory.oom_control");
            /* A container has its own group mounted as the root. */
            try_group("/sys/fs/cgroup/memory", "", "memory.oom_control");
        } else if (strncmp(line, "0::", 3) == 0) {
            try_group("/sys/fs/cgroup", line + 3, "memory.events");
            try_group("/sys/fs/cgroup", "", "memory.events");
        }
    }
    if (groups)
        fclose(groups);
    memory_new_kills();
}

int memory_new_kills(void)
{
    char text[512] = "";
    const char *field =
        pread(counter, text, sizeof text - 1, 0) > 0 ? strstr(text, "\noom_kill ") : NULL;
    long before = seen;
    if (field)
        seen = strtol(field + strlen("\noom_kill "), NULL, 10);
    return (int)(seen - before);
}

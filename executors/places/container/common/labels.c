#include "executors/places/container/common/labels.h"

#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>

#define START_TIME_FIELD 22

char *labels_pid_space(void)
{
    AUTO_BUFFER boot = BUFFER(KIB);
    struct stat space = {0};
    file_read("/proc/sys/kernel/random/boot_id", &boot);
    stat("/proc/self/ns/pid", &space);
    return text_format("%.36s/%lu", buffer_text(&boot), (unsigned long)space.st_ino);
}

/* With its start time, a pid is not mistaken for a later process's. */
static char *process_name(long pid)
{
    AUTO_FREE char *path = text_format("/proc/%ld/stat", pid);
    AUTO_BUFFER status = BUFFER(4 * KIB);
    const char *field =
        path && file_read(path, &status) ? strrchr(buffer_text(&status), ')') : NULL;
    for (int number = 2; field && number < START_TIME_FIELD; number++)
        field = strchr(field + 1, ' ');
    return field ? text_format("%ld/%llu", pid, strtoull(field, NULL, 10)) : NULL;
}

json_t *labels_make(const char *name, const char *later_name, bool kept)
{
    AUTO_FREE char *space = labels_pid_space();
    AUTO_FREE char *owner = process_name(getpid());
    return json_pack("{ss ss so ss}", LABEL "space", space, LABEL "owner", owner ? owner : "",
                     LABEL "names", json_sprintf("%s %s", name, later_name ? later_name : ""),
                     LABEL "kept", kept ? "yes" : "no");
}

bool labels_owner_is_gone(const json_t *labels)
{
    AUTO_FREE char *space = labels_pid_space();
    if (!text_equals(json_text_or(labels, LABEL "space", NULL), space))
        return false;
    const char *owner = json_text_or(labels, LABEL "owner", "");
    long pid = strtol(owner, NULL, 10);
    AUTO_FREE char *living = process_name(pid);
    /* /proc may hide other users' processes. */
    return living ? !text_equals(living, owner)
                  : pid > 0 && kill((pid_t)pid, 0) < 0 && errno == ESRCH;
}

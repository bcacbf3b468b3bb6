#include "supervisor/isolation/user_namespace.h"

#include "support/cleanup.h"
#include "support/files.h"
#include "support/text.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>

static bool write_setting(int self, const char *name, const char *text)
{
    AUTO_CLOSE int fd = openat(self, name, O_WRONLY | O_CLOEXEC);
    return text && fd >= 0 && file_write_all(fd, text, strlen(text));
}

bool user_namespace_enter(int self)
{
    AUTO_FREE char *users = text_format("%u %u 1", geteuid(), geteuid());
    AUTO_FREE char *groups = text_format("%u %u 1", getegid(), getegid());
    return unshare(CLONE_NEWUSER) == 0 && write_setting(self, "setgroups", "deny") &&
           write_setting(self, "uid_map", users) && write_setting(self, "gid_map", groups);
}

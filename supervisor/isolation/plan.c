#include "supervisor/isolation/plan.h"

#include "support/files.h"
#include "support/folder_size.h"
#include "support/mount_path.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>

void give_up(enum isolation_step step, const char *path)
{
    struct isolation_report report = {step, errno};
    snprintf(report.path, sizeof report.path, "%s", path);
    send(ISOLATION_REPORT_FD, &report, sizeof report, MSG_NOSIGNAL);
    _exit(1);
}

char *make_text(const char *format, ...)
{
    char *text;
    va_list values;
    va_start(values, format);
    int size = vasprintf(&text, format, values);
    va_end(values);
    require(size, ISOLATION_FILES, "");
    return text;
}

int open_below(int root, const char *path)
{
    const char *name;
    AUTO_CLOSE int folder = folder_open_parent(root, path + 1, false, &name);
    return folder < 0 ? -1 : openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
}

static void add_part(struct plan *plan, const char *path, enum part_kind kind)
{
    plan->parts = reallocarray(plan->parts, plan->count + 1, sizeof *plan->parts);
    if (!plan->parts)
        give_up(ISOLATION_FILES, path);
    plan->parts[plan->count++] = (struct part){path, kind, -1};
}

static int compare_parts(const void *left, const void *right)
{
    const struct part *one = left, *other = right;
    int order = strcmp(one->path, other->path);
    return order ? order : (int)one->kind - (int)other->kind;
}

bool plan_has_part(const struct plan *plan, const char *path)
{
    for (size_t i = 0; i < plan->count; i++)
        if (text_equals(plan->parts[i].path, path))
            return true;
    return false;
}

static void add_new_part(struct plan *plan, const char *path, enum part_kind kind)
{
    if (!plan_has_part(plan, path))
        add_part(plan, path, kind);
}

/* A mount may lie under another, and a device stands for a hidden file. */
static bool shows_files(const struct plan *plan, const char *path, const char *number)
{
    AUTO_CLOSE int top = open_below(plan->root, path);
    struct statx status;
    return statx(top, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_MNT_ID, &status) ==
               0 &&
           status.stx_mnt_id == strtoull(number, NULL, 10) &&
           (S_ISDIR(status.stx_mode) || S_ISREG(status.stx_mode));
}

static void add_mount(struct plan *plan, char *line)
{
    enum {
        NUMBER,
        PATH = 4,
        MODES
    };
    char *fields[MODES + 1];
    for (size_t i = 0; i < COUNT(fields); i++)
        fields[i] = strsep(&line, " ");
    if (!line)
        return;
    char *path = fields[PATH];
    mount_path_unescape(path);
    bool is_made_anew = folder_holds("/proc", path) || text_among(path, "/dev /dev/pts") ||
                        plan_has_part(plan, path);
    if (is_made_anew || !shows_files(plan, path, fields[NUMBER]))
        return;
    bool is_writable = text_starts(fields[MODES], "rw");
    add_part(plan, path, is_writable ? PART_COPIED : PART_KEPT);
    if (!is_writable && !text_starts(line, "shared:"))
        buffer_append(&plan->unshared, path, strlen(path) + 1);
}

static void add_sources_mounts(struct plan *plan)
{
    struct buffer table = BUFFER(GIB);
    plan->unshared = BUFFER(GIB);
    if (!file_read(make_text("/proc/%d/mountinfo", (int)plan->source), &table))
        give_up(ISOLATION_MOUNTS, "/proc");
    for (char *rest = table.data, *line; (line = strsep(&rest, "\n"));)
        add_mount(plan, line);
}

/* What is read-only needs no mount unless another has covered it. And a folder that is mounted on
 * itself in the work directory belongs to that directory's copy. */
static void drop_needless_parts(struct plan *plan)
{
    size_t count = 0;
    for (size_t i = 0; i < plan->count; i++) {
        struct part part = plan->parts[i];
        enum part_kind around = PART_KEPT;
        for (size_t j = 0; j < count; j++)
            if (folder_holds(plan->parts[j].path, part.path))
                around = plan->parts[j].kind;
        /* Where the library names it, it is a folder of the session's Python. */
        bool is_needless = part.kind == PART_KEPT ? around == PART_KEPT || (around == PART_WORK &&
                                                                            !plan->copies_writable)
                                                  : part.kind == PART_COPIED && around == PART_WORK;
        if (!is_needless)
            plan->parts[count++] = part;
    }
    plan->count = count;
}

static void take_entry(struct plan *plan, char *text, struct buffer *variables)
{
    char *value = text + 1;
    switch ((enum plan_entry)text[0]) {
    case PLAN_SOURCE:
        plan->source = (pid_t)strtol(value, NULL, 10);
        break;
    case PLAN_OWN_FOLDER:
        plan->own_folder = value;
        break;
    case PLAN_STORE:
        plan->store = value;
        break;
    case PLAN_READY_FILES:
        plan->ready_files = value;
        break;
    case PLAN_WORK_FOLDER:
        add_part(plan, plan->work_folder = value, PART_WORK);
        break;
    case PLAN_RUN_FOLDER:
        add_part(plan, value, PART_RUN);
        break;
    case PLAN_COPY_WRITABLE:
        plan->copies_writable = true;
        break;
    case PLAN_COPY:
        add_new_part(plan, value, PART_COPIED);
        break;
    case PLAN_EMPTY:
        add_new_part(plan, value, PART_EMPTY);
        break;
    case PLAN_KEEP:
        add_new_part(plan, value, PART_KEPT);
        break;
    case PLAN_VARIABLE:
        buffer_append(variables, (const void *)&value, sizeof value);
        break;
    case PLAN_KEEPS_HOST:
        plan->keeps_host = true;
    }
}

void plan_read(struct plan *plan)
{
    struct buffer texts = BUFFER(GIB), variables = BUFFER(GIB);
    if (recv(ISOLATION_REPORT_FD, &(char){0}, 1, 0) != 1 ||
        lseek(ISOLATION_PLAN_FD, 0, SEEK_SET) < 0 || !file_read_all(ISOLATION_PLAN_FD, &texts))
        give_up(ISOLATION_FILES, "");
    for (size_t at = 0; at < texts.size; at += strlen(texts.data + at) + 1)
        take_entry(plan, texts.data + at, &variables);
    if (!buffer_append(&variables, (const void *)&(char *){NULL}, sizeof(char *)) || !plan->parts)
        give_up(ISOLATION_FILES, "");
    plan->environment = (char **)(void *)variables.data;

    const char *root = plan->source ? make_text("/proc/%d/root", (int)plan->source) : "/";
    plan->root = require(open(root, O_PATH | O_DIRECTORY | O_CLOEXEC), ISOLATION_FILES, root);
    if (plan->copies_writable)
        add_sources_mounts(plan);
    qsort(plan->parts, plan->count, sizeof *plan->parts, compare_parts);
    drop_needless_parts(plan);
}

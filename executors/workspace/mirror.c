#include "executors/workspace/mirror.h"

#include "executors/workspace/orders.h"
#include "support/json.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/syscall.h>

#define MAX_PROBLEMS 1000
#define MAX_NAMED 5

struct mirror *mirror_new(const char *work_dir)
{
    struct mirror *mirror = malloc(sizeof *mirror);
    if (!mirror)
        return NULL;
    *mirror = (struct mirror){.tree = tree_new(work_dir, TREE_WATCHED),
                              .problems = json_array(),
                              .losses = BUFFER(8 * KIB),
                              .omissions = BUFFER(8 * KIB)};
    if (mirror->tree && mirror->problems)
        return mirror;
    mirror_free(mirror);
    return NULL;
}

void mirror_free(struct mirror *mirror)
{
    if (!mirror)
        return;
    ledger_release(mirror->ledger);
    tree_free(mirror->tree);
    json_decref(mirror->problems);
    buffer_free(&mirror->losses);
    buffer_free(&mirror->omissions);
    free(mirror);
}

void mirror_tell(struct mirror *mirror, enum problem problem, const char *path, const char *format,
                 ...)
{
    char phrase[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase, sizeof phrase, format, arguments);
    va_end(arguments);
    path = *path ? path : ".";
    if (json_array_size(mirror->problems) < MAX_PROBLEMS)
        json_array_append_new(mirror->problems,
                              json_pack("{so so}", "path", json_from_bytes(path, strlen(path)),
                                        "problem", json_from_bytes(phrase, strlen(phrase))));
    if (problem == PROBLEM_LOSS && mirror->loss_count++ < MAX_NAMED)
        buffer_printf(&mirror->losses, " %.200s %s.", path, phrase);
    if (problem == PROBLEM_OMISSION && mirror->omission_count++ < MAX_NAMED)
        buffer_printf(&mirror->omissions, "%s%.200s %s.", mirror->omissions.size ? " " : "", path,
                      phrase);
    if (problem == PROBLEM_OMISSION && mirror->omission_count == MAX_NAMED + 1)
        buffer_add(&mirror->omissions, " The result's copy_problems has more.");
}

void mirror_tell_unreadable(struct mirror *mirror, const struct file_entry *entry, const char *way)
{
    int failure = entry->kind == ENTRY_FAILED ? entry->failure : ENXIO;
    mirror_tell(mirror, failure == ENXIO || failure == EACCES ? PROBLEM_OMISSION : PROBLEM_LOSS,
                entry->path, "was not copied %s: %s", way, explain_file_failure(failure));
}

void mirror_take_problems(struct mirror *mirror, json_t *result, struct buffer *note)
{
    json_object_set_new(result, "copy_problems", json_copy(mirror->problems));
    json_array_clear(mirror->problems);
    buffer_add(note, buffer_text(&mirror->losses));
    if (mirror->loss_count > MAX_NAMED)
        buffer_printf(note, " There are %zu more such files.", mirror->loss_count - MAX_NAMED);
    buffer_free(&mirror->losses);
    mirror->loss_count = 0;
}

/* The way may also lead through a link of the user's own. */
bool link_leads_outside(const char *work_dir, const struct file_entry *link)
{
    const char *slash = strrchr(link->path, '/');
    AUTO_FREE char *way =
        text_format("%.*s%s", slash ? (int)(slash + 1 - link->path) : 0, link->path, link->target);
    if (!way || entry_link_climbs_out(link->path, link->target))
        return true;
    AUTO_CLOSE int root = open(work_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_BENEATH};
    AUTO_CLOSE int end = -1;
    /* A rename anywhere on the machine can make Linux ask for another try. */
    for (int tries = 0; end < 0 && (!tries || errno == EAGAIN) && tries < 100; tries++)
        end = (int)syscall(SYS_openat2, root, way, &how, sizeof how);
    return end < 0 && errno != ENOENT && errno != ENOTDIR;
}

#include "executors/places/sandbox/mounts.h"

#include "executors/places/sandbox/identities.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>

/* As many as Linux follows. */
#define MAX_LINKS 40

void mounts_free(struct mounts *mounts)
{
    json_decref(TAKE(mounts->entries));
}

static enum mount_kind kind_of(const json_t *entry)
{
    return entry ? (enum mount_kind)json_integer_value(json_array_get(entry, 0)) : MOUNT_LINK;
}

void mounts_set(struct mounts *mounts, const char *path, enum mount_kind kind, const char *source)
{
    if (!mounts->entries)
        mounts->entries = json_object();
    if (kind_of(json_object_get(mounts->entries, path)) > kind)
        return;
    json_t *entry = json_pack("[io]", kind, json_string_nocheck(source ? source : path));
    mounts->failed |= json_object_set_new_nocheck(mounts->entries, path, entry) < 0;
}

static bool is_callers_own(enum mount_kind kind)
{
    return kind == MOUNT_READ || kind == MOUNT_WRITE;
}

static bool has_callers_files(enum mount_kind kind)
{
    return is_callers_own(kind) || kind == MOUNT_LAYER;
}

/* What holds at an entry, given what holds around it. */
static enum mount_kind combine(enum mount_kind around, enum mount_kind kind)
{
    /* What a layer links to is read-only already, and nothing can be mounted on a link. */
    if (around == MOUNT_LAYER && (kind == MOUNT_READ || kind == MOUNT_LAYER_LINK))
        return around;
    if (kind == MOUNT_VISIBLE)
        return has_callers_files(around) ? around : MOUNT_READ;
    return kind == MOUNT_LINK || (kind == MOUNT_HIDDEN && !is_callers_own(around)) ? around : kind;
}

static enum mount_kind mounts_around(const struct mounts *mounts, const char *path)
{
    enum mount_kind around = MOUNT_HIDDEN;
    for (const char *slash = path; slash && slash[1]; slash = strchr(slash + 1, '/')) {
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%.*s", slash > path ? (int)(slash - path) : 1, path);
        around = combine(around, kind_of(json_object_get(mounts->entries, folder)));
    }
    return around;
}

enum mount_kind mounts_at(const struct mounts *mounts, const char *path)
{
    return combine(mounts_around(mounts, path), kind_of(json_object_get(mounts->entries, path)));
}

bool mounts_show(const struct mounts *mounts, const char *path)
{
    return has_callers_files(mounts_at(mounts, path));
}

static void go_up(struct buffer *path)
{
    const char *slash = strrchr(buffer_text(path), '/');
    buffer_resize(path, slash ? (size_t)(slash - path->data) : 0);
}

/* If `reached` has come to a link, moves the link's text to the front of what is still `ahead`. */
static bool pass_link(struct mounts *mounts, struct buffer *reached, struct buffer *ahead,
                      int *links)
{
    char target[PATH_MAX] = "";
    if (readlink(buffer_text(reached), target, sizeof target - 1) < 0)
        return errno == EINVAL;
    errno = ++*links > MAX_LINKS ? ELOOP : EPERM;
    if (*links > MAX_LINKS || mounts_around(mounts, reached->data) == MOUNT_WRITE)
        return false;
    mounts_set(mounts, reached->data, MOUNT_LINK, target);
    if (*target == '/')
        buffer_resize(reached, 0);
    else
        go_up(reached);
    return buffer_splice(ahead, 0, 0, target, strlen(target));
}

char *mounts_resolve(struct mounts *mounts, const char *path)
{
    AUTO_FREE char *whole = path ? path_absolute(path) : NULL;
    AUTO_BUFFER reached = BUFFER(PATH_MAX), ahead = BUFFER((size_t)MAX_LINKS * PATH_MAX);
    if (!whole || !buffer_add(&ahead, whole))
        return NULL;
    for (int links = 0; ahead.size;) {
        buffer_drop_front(&ahead, strspn(ahead.data, "/"));
        AUTO_FREE char *name = strndup(buffer_text(&ahead), strcspn(buffer_text(&ahead), "/"));
        if (!name)
            return NULL;
        buffer_drop_front(&ahead, strlen(name));
        errno = ENAMETOOLONG;
        if (text_equals(name, ".."))
            go_up(&reached);
        else if (*name && !text_equals(name, ".") &&
                 !(buffer_printf(&reached, "/%s", name) &&
                   pass_link(mounts, &reached, &ahead, &links)))
            return NULL;
    }
    return strdup(reached.size ? reached.data : "/");
}

bool mounts_add(struct mounts *mounts, const char *path, enum mount_kind kind)
{
    AUTO_FREE char *real = mounts_resolve(mounts, path);
    if (real)
        mounts_set(mounts, real, kind, NULL);
    return real;
}

/* Code could otherwise rename a folder on the way to an entry, and put one of its own making in its
 * place. A mount point cannot be renamed. */
static void pin_folders(struct mounts *mounts)
{
    json_auto_t *entries = json_copy(mounts->entries);
    mounts->failed |= !entries;
    const char *path;
    json_t *entry;
    json_object_foreach(entries, path, entry) {
        AUTO_BUFFER folder = BUFFER(PATH_MAX);
        if (kind_of(entry) <= MOUNT_VISIBLE)
            continue;
        mounts->failed |= !buffer_add(&folder, path);
        for (go_up(&folder); folder.size && mounts_at(mounts, folder.data) == MOUNT_WRITE;
             go_up(&folder))
            mounts_set(mounts, folder.data, MOUNT_WRITE, NULL);
    }
}

static bool add_option(json_t *arguments, const char *option, const char *source, const char *path)
{
    return json_add_raw(arguments, "%s", option) &&
           (!source || json_add_raw(arguments, "%s", source)) &&
           json_add_raw(arguments, "%s", path);
}

static bool add_entry(const struct mounts *mounts, const char *path, json_t *arguments,
                      json_t *last)
{
    const json_t *entry = json_object_get(mounts->entries, path);
    const char *source = json_string_value(json_array_get(entry, 1));
    enum mount_kind around = mounts_around(mounts, path), kind = kind_of(entry);
    if (kind <= MOUNT_READ && kind != MOUNT_LINK && combine(around, kind) == around &&
        text_equals(source, path))
        return true;
    if (is_callers_own(kind) && mounts_around(mounts, source) == MOUNT_WRITE &&
        !identities_note(mounts->identities, source, path))
        return false;
    struct stat status;
    switch (kind) {
    case MOUNT_LINK:
        return (around != MOUNT_HIDDEN && around != MOUNT_PRIVATE) ||
               add_option(arguments, "--symlink", source, path);
    case MOUNT_LAYER_LINK:
        return add_option(arguments, "--symlink", source, path);
    case MOUNT_LAYER:
        return add_option(arguments, "--tmpfs", NULL, path);
    case MOUNT_HIDDEN:
        if (stat(path, &status) == 0 && !S_ISDIR(status.st_mode))
            return add_option(arguments, "--ro-bind", "/dev/null", path);
        return add_option(arguments, "--tmpfs", NULL, path) &&
               add_option(last, "--remount-ro", NULL, path);
    case MOUNT_VISIBLE:
    case MOUNT_READ:
        return add_option(arguments, "--ro-bind", source, path);
    case MOUNT_PROC:
        return add_option(arguments, "--proc", NULL, path);
    case MOUNT_DEV:
        return add_option(arguments, "--dev", NULL, path);
    default:
        return add_option(arguments, "--bind", source, path);
    }
}

bool mounts_add_arguments(struct mounts *mounts, json_t *arguments, json_t *last)
{
    pin_folders(mounts);
    /* A folder sorts before all that is in it. */
    AUTO_FREE const char **paths = json_sorted_keys(mounts->entries);
    bool is_whole = paths && !mounts->failed;
    for (size_t i = 0; is_whole && paths[i]; i++)
        is_whole = add_entry(mounts, paths[i], arguments, last);
    return is_whole && (mounts_show(mounts, "/") || add_option(last, "--remount-ro", NULL, "/"));
}

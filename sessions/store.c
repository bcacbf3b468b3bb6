#include "sessions/store.h"

#include "support/files.h"
#include "support/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

#define SUFFIX ".cellkeep"
#define FAILURE_SUFFIX ".failed"

cellkeep_status store_prepare(const struct store_settings *store, cellkeep_error **error)
{
    struct stat status;
    if (!folder_make(store->dir, 0700) || stat(store->dir, &status) < 0 ||
        access(store->dir, W_OK | X_OK) < 0)
        return fail_errno(error, CELLKEEP_INVALID, "cannot use the state directory %s", store->dir);
    if (status.st_mode & S_IWOTH)
        return fail(error, CELLKEEP_INVALID,
                    "anyone may write to the state directory %s, and so could run code in your "
                    "sessions; name a folder of your own",
                    store->dir);
    return CELLKEEP_OK;
}

static void add_name(struct buffer *path, const char *name)
{
    buffer_add(path, "/");
    for (const char *byte = name; *byte; byte++) {
        bool is_plain = *byte != '/' && *byte != '%' && (unsigned char)*byte >= ' ' &&
                        (*byte != '.' || byte != name);
        buffer_printf(path, is_plain ? "%c" : "%%%02X", (unsigned char)*byte);
    }
}

char *store_path(const struct store_settings *store, const char *owner, const char *name)
{
    AUTO_BUFFER path = BUFFER(MIB);
    buffer_add(&path, store->dir);
    add_name(&path, owner);
    add_name(&path, name);
    buffer_add(&path, SUFFIX);
    return buffer_take(&path);
}

static bool is_ours(const char *name)
{
    return text_ends(name, SUFFIX) || text_ends(name, SUFFIX FAILURE_SUFFIX) ||
           text_ends(name, SUFFIX SET_ASIDE_SUFFIX);
}

size_t store_sweep(const struct store_settings *store, const char *path)
{
    AUTO_FREE char *folder = path_folder(path);
    DIR *listing = folder ? opendir(folder) : NULL;
    size_t used = 0;
    for (const struct dirent *item; listing && (item = readdir(listing));) {
        struct stat status;
        if (!is_ours(item->d_name) ||
            fstatat(dirfd(listing), item->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        if (store->expiry > 0 && difftime(time(NULL), status.st_mtime) > store->expiry)
            unlinkat(dirfd(listing), item->d_name, 0);
        else if (!text_equals(item->d_name, basename(path)))
            used += (size_t)status.st_size;
    }
    if (listing)
        closedir(listing);
    return used < store->quota ? store->quota - used : 0;
}

void store_note_failure(const char *path, const char *message)
{
    AUTO_FREE char *note = text_format("%s" FAILURE_SUFFIX, path);
    if (!note)
        return;
    unlink(note);
    file_create(AT_FDCWD, note, 0600, message, strlen(message));
}

char *store_take_failure(const char *path)
{
    AUTO_FREE char *note = text_format("%s" FAILURE_SUFFIX, path);
    AUTO_BUFFER message = BUFFER(64 * KIB);
    if (!note || !file_read(note, &message))
        return NULL;
    unlink(note);
    return text_valid_copy(buffer_text(&message), message.size, &(size_t){0});
}

void store_set_aside(const char *path)
{
    AUTO_FREE char *aside = text_format("%s" SET_ASIDE_SUFFIX, path);
    if (aside)
        rename(path, aside);
}

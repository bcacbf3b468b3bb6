#include "sessions/store.h"

#include "support/files.h"
#include "support/text.h"

#include <sodium.h>
#include <sys/stat.h>

/* Leaves room for every ending within the 255 bytes of a file's name. */
#define LONGEST_STEM 230

static cellkeep_status prepare_default(const char *dir, cellkeep_error **error)
{
    struct stat status;
    /* A home that cannot be written to keeps no session from starting. Each save says so. */
    if (!folder_make(dir, 0700) || stat(dir, &status) < 0)
        return CELLKEEP_OK;
    if (status.st_uid == geteuid() && (!(status.st_mode & 0077) || chmod(dir, 0700) == 0))
        return CELLKEEP_OK;
    return fail(error, CELLKEEP_INVALID,
                "%s, where sessions are saved, must be yours alone; mend it, or give --state-dir",
                dir);
}

cellkeep_status store_prepare(const struct store_settings *store, cellkeep_error **error)
{
    if (store->is_default)
        return prepare_default(store->dir, error);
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

void store_digest(const char *text, char digest[STORE_DIGEST_SIZE])
{
    unsigned char hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, (const unsigned char *)text, strlen(text));
    sodium_bin2hex(digest, STORE_DIGEST_SIZE, hash, STORE_DIGEST_SIZE / 2);
}

static void add_escaped(struct buffer *path, const char *name, size_t size)
{
    for (const char *byte = name; byte < name + size; byte++) {
        bool is_plain = *byte != '/' && *byte != '%' && (unsigned char)*byte >= ' ' &&
                        (*byte != '.' || byte != name);
        buffer_printf(path, is_plain ? "%c" : "%%%02X", (unsigned char)*byte);
    }
}

char *store_owner_folder(const struct store_settings *store, const char *owner)
{
    AUTO_BUFFER path = BUFFER(MIB);
    buffer_printf(&path, "%s/", store->dir);
    add_escaped(&path, owner, strcspn(owner, "/"));
    return buffer_take(&path);
}

char *store_folder(const struct store_settings *store, const char *owner)
{
    AUTO_FREE char *top = store_owner_folder(store, owner);
    const char *slash = strchr(owner, '/');
    if (!top || !slash)
        return TAKE(top);
    AUTO_FREE char *chat = store_stem(slash + 1);
    return chat ? text_format("%s/%s/%s", top, STORE_CHATS, chat) : NULL;
}

char *store_stem(const char *name)
{
    AUTO_BUFFER stem = BUFFER(MIB);
    buffer_add(&stem, "");
    add_escaped(&stem, name, strlen(name));
    if (stem.size <= LONGEST_STEM)
        return buffer_take(&stem);
    char digest[STORE_DIGEST_SIZE];
    store_digest(name, digest);
    return text_format("%%long-%s", digest);
}

char *store_path(const struct store_settings *store, const char *owner, const char *name)
{
    AUTO_FREE char *folder = store_folder(store, owner), *stem = store_stem(name);
    return folder && stem ? text_format("%s/%s" STORE_SUFFIX, folder, stem) : NULL;
}

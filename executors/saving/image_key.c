#include "executors/saving/image_key.h"

#include "filetree/draft.h"
#include "support/files.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#define KEY_FILE "image.key"

/* With the lock held, since a second maker would replace the first one's key. */
static bool make_unless_present(const char *folder)
{
    AUTO_CLOSE int lock =
        folder_make(folder, 0700) ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (lock < 0)
        return false;
    flock(lock, LOCK_EX);
    struct image_key fresh;
    randombytes_buf(fresh.secret, sizeof fresh.secret);
    struct draft draft;
    draft_open(&draft, folder, KEY_FILE, 0600 | DRAFT_UNLESS_PRESENT | DRAFT_FLUSHED);
    draft_write(&draft, (const char *)fresh.secret, sizeof fresh.secret);
    sodium_memzero(&fresh, sizeof fresh);
    int failure = draft_finish(&draft);
    /* A fork of the caller may have the descriptor too. */
    flock(lock, LOCK_UN);
    errno = failure;
    return !failure;
}

cellkeep_status image_key_load(struct image_key *key, bool may_make, cellkeep_error **error)
{
    AUTO_FREE char *folder = path_under_home("XDG_STATE_HOME", ".local/state", "cellkeep");
    AUTO_FREE char *path = folder ? text_format("%s/" KEY_FILE, folder) : NULL;
    if (!path || sodium_init() < 0)
        return fail(error, CELLKEEP_UNAVAILABLE, "there is no home folder for the key of images");
    if (may_make && access(path, F_OK) < 0 && !make_unless_present(folder))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot make the key %s", path);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot read the key %s", path);
    if (status.st_uid != geteuid() || status.st_mode & (S_IRWXG | S_IRWXO))
        return fail(error, CELLKEEP_UNAVAILABLE, "the key %s is not yours alone", path);
    if (read(fd, key->secret, sizeof key->secret) != sizeof key->secret)
        return fail(error, CELLKEEP_UNAVAILABLE, "the key %s is damaged", path);
    crypto_kdf_derive_from_key(key->for_chunks, sizeof key->for_chunks, 1, "cellkeep", key->secret);
    crypto_kdf_derive_from_key(key->for_digests, sizeof key->for_digests, 2, "cellkeep",
                               key->secret);
    unsigned char digest[crypto_generichash_BYTES];
    crypto_generichash(digest, sizeof digest, key->secret, sizeof key->secret, NULL, 0);
    memcpy(key->id, digest, sizeof key->id);
    return CELLKEEP_OK;
}

#include "executors/runners/command/code_file.h"

#include "supervisor/common/changes.h"
#include "support/files.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/stat.h>

/* What Linux allows one word of a command line. */
#define MAX_ARGUMENT_SIZE (128 * KIB)

static char *header_name(const char *code)
{
    const char *at = code + strspn(code, " \t\r\n");
    if (*at != '#')
        return NULL;
    at += 1 + strspn(at + 1, " \t");
    if (!text_starts(at, "filename:"))
        return NULL;
    at += strlen("filename:");
    at += strspn(at, " \t");
    size_t size = strcspn(at, "\r\n");
    while (size && strchr(" \t", at[size - 1]))
        size--;
    return size ? strndup(at, size) : NULL;
}

/* A kept file is named by its content. A temporary one must not be, or two executors that run the
 * same code in one folder would remove each other's. */
static char *own_name(const cellkeep_block *block, const char *suffix, bool keep)
{
    char token[2 * crypto_hash_sha256_BYTES + 1];
    unsigned char digest[crypto_hash_sha256_BYTES];
    if (keep) {
        crypto_hash_sha256(digest, (const unsigned char *)block->code, block->size);
        sodium_bin2hex(token, sizeof token, digest, sizeof digest);
    } else {
        text_random(token, 9);
    }
    return text_format(CODE_FILE_PREFIX "%s.%s", token, suffix);
}

/* Replaces the file in one step, so that a failed write leaves the old one whole. */
static bool replace(int root, const char *path, const cellkeep_block *block)
{
    const char *name;
    AUTO_CLOSE int folder = folder_open_parent(root, path, true, &name);
    struct stat old;
    if (folder < 0)
        return false;
    if (fstatat(folder, name, &old, AT_SYMLINK_NOFOLLOW) < 0)
        return file_create(folder, name, 0666, block->code, block->size);
    errno = S_ISDIR(old.st_mode) ? EISDIR : ELOOP;
    char draft[32] = CODE_FILE_PREFIX;
    text_random(draft + strlen(draft), 9);
    if (!S_ISREG(old.st_mode) ||
        !file_create(folder, draft, old.st_mode & 0777, block->code, block->size))
        return false;
    if (renameat(folder, draft, folder, name) == 0)
        return true;
    int cause = errno;
    unlinkat(folder, draft, 0);
    errno = cause;
    return false;
}

cellkeep_status code_file_write(struct code_file *file, const char *root, const char *inner_root,
                                const cellkeep_block *block, const char *suffix, bool named,
                                bool keep, cellkeep_error **error)
{
    AUTO_FREE char *given = named ? header_name(block->code) : NULL;
    AUTO_FREE char *made = given ? NULL : own_name(block, suffix, keep);
    const char *name = given ? given : made;
    if (!name)
        return fail_memory(error);
    if (text_starts(name, inner_root) && name[strlen(inner_root)] == '/')
        name += strlen(inner_root) + 1;
    AUTO_CLOSE int folder = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || !replace(folder, name, block)) {
        /* Or no block could run to make room again. */
        file->is_missing = !given && (errno == ENOSPC || errno == EDQUOT) &&
                           block->size < MAX_ARGUMENT_SIZE && strlen(block->code) == block->size;
        if (file->is_missing)
            return (file->name = strdup(name)) ? CELLKEEP_OK : fail_memory(error);
        if (given && (errno == EXDEV || errno == ELOOP || errno == ENOTDIR))
            return fail(error, CELLKEEP_INVALID,
                        "The file name %.150s is not inside the work directory, or passes through "
                        "a link",
                        given);
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "Cannot write %.80s in %.100s", name, root);
    }
    *file = (struct code_file){strdup(name), !given && !keep};
    return file->name ? CELLKEEP_OK : fail_memory(error);
}

void code_file_finish(struct code_file *file, const char *root)
{
    AUTO_FREE char *name = file->name;
    AUTO_FREE char *path = name && file->temporary ? text_format("%s/%s", root, name) : NULL;
    if (path)
        unlink(path);
    *file = (struct code_file){0};
}

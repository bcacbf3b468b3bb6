#include "executors/runners/command/code_file.h"

#include "filetree/own_files.h"
#include "support/text.h"

#include <errno.h>
#include <sodium.h>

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
    unsigned char hash[crypto_hash_sha256_BYTES];
    if (keep) {
        crypto_hash_sha256(hash, (const unsigned char *)block->code, block->size);
        sodium_bin2hex(token, sizeof token, hash, sizeof hash);
    } else {
        text_random(token, 9);
    }
    return text_format(CODE_FILE_PREFIX "%s.%s", token, suffix);
}

bool code_file_put(struct code_file *file, struct place *place, enum place_folder folder,
                   const cellkeep_block *block, const char *suffix, bool keep)
{
    AUTO_FREE char *given = folder == WORK_FOLDER ? header_name(block->code) : NULL;
    const char *root = place_folder(place, folder), *name = given;
    if (given && text_starts(given, root) && given[strlen(root)] == '/')
        name += strlen(root) + 1;
    *file = (struct code_file){
        .folder = folder,
        .name = given ? strdup(name) : own_name(block, suffix, keep),
        .is_named = given,
        .is_temporary = !given && !keep,
    };
    if (!file->name)
        return false;
    workspace_begin_files(place_workspace(place));
    if (file->is_temporary && folder == WORK_FOLDER)
        workspace_remove_file_later(place_workspace(place), folder, file->name);
    workspace_put_file(place_workspace(place), folder, file->name, FILE_PLAIN, block->code,
                       block->size);
    return true;
}

cellkeep_status code_file_check(struct code_file *file, const struct place *place,
                                const cellkeep_block *block, int failure, cellkeep_error **error)
{
    /* Or no block could run to make room again. */
    file->is_missing = !file->is_named && (failure == ENOSPC || failure == EDQUOT) &&
                       block->size < MAX_ARGUMENT_SIZE && strlen(block->code) == block->size;
    if (!failure || file->is_missing)
        return CELLKEEP_OK;
    if (file->is_named && (failure == EXDEV || failure == ELOOP || failure == ENOTDIR))
        return fail(error, CELLKEEP_INVALID,
                    "The file name %.150s is not inside the work directory, or passes through "
                    "a link",
                    file->name);
    errno = failure;
    return fail_errno(error, CELLKEEP_UNAVAILABLE, "Cannot write %.80s in %.100s", file->name,
                      place_folder_for_caller(place, file->folder));
}

void code_file_finish(struct code_file *file, struct place *place)
{
    if (file->name && file->is_temporary)
        workspace_remove_file(place_workspace(place), file->folder, file->name);
    free(file->name);
    *file = (struct code_file){0};
}

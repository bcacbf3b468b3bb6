#include "executors/places/place.h"
#include "executors/saving/saved_file.h"
#include "executors/saving/secrets.h"
#include "filetree/rules/survey.h"
#include "filetree/tree.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define PIECE_SIZE SAVED_PIECE_SIZE
#define MAX_HOLES (16 * GIB)

static cellkeep_status fail_to_write(const struct saved_file *file, cellkeep_error **error)
{
    if (file->is_stopped)
        return CELLKEEP_CANCELLED;
    if (errno == EFBIG && file->max_size)
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "cannot save to %s: the session takes more than the %llu bytes allowed",
                    file->path, (unsigned long long)file->max_size);
    int failure = errno;
    return fail(error, file->packer ? CELLKEEP_UNAVAILABLE : CELLKEEP_INVALID,
                "cannot save to %s: %s", file->path, explain_file_failure(failure));
}

static bool add_text(struct saved_file *file, const char *name, const char *text, size_t most)
{
    AUTO_FREE char *clean = text ? secrets_replace(file->secrets, text) : NULL;
    errno = clean ? EOVERFLOW : ENOMEM;
    return clean && strlen(clean) <= most && packer_add(file->packer, name, clean, strlen(clean));
}

static bool add_json(struct saved_file *file, const char *name, const json_t *value)
{
    AUTO_FREE char *text = json_to_text(value);
    errno = text ? EOVERFLOW : ENOMEM;
    return text && strlen(text) <= MAX_JSON_MEMBER &&
           packer_add(file->packer, name, text, strlen(text));
}

/* Each piece is read with a margin, so that a secret is found across two. What a file has lost
 * meanwhile is made up with zeros, since its size has been written. */
static bool add_content(struct saved_file *file, int fd, uint64_t size, json_t *blanks)
{
    size_t margin = secrets_longest(file->secrets);
    size_t room = (size < PIECE_SIZE ? size : PIECE_SIZE) + 2 * margin + 1;
    AUTO_FREE char *window = malloc(room);
    for (uint64_t at = 0; window && at < size && !file->is_stopped; at += PIECE_SIZE) {
        size_t before = at < margin ? at : margin;
        size_t piece = size - at < PIECE_SIZE ? size - at : PIECE_SIZE;
        size_t after = size - at - piece < margin ? size - at - piece : margin;
        size_t wanted = before + piece + after;
        ssize_t got = pread(fd, window, wanted, (off_t)(at - before));
        if (got < 0)
            return false;
        memset(window + got, 0, wanted - (size_t)got);
        secrets_blank(file->secrets, window, wanted, before, before + piece, at - before, blanks);
        if (!packer_write(file->packer, window + before, piece))
            return false;
    }
    return window && !file->is_stopped;
}

static bool is_earlier_save(const struct saved_file *file, int fd)
{
    struct stat earlier, this;
    return stat(file->path, &earlier) == 0 && fstat(fd, &this) == 0 &&
           earlier.st_dev == this.st_dev && earlier.st_ino == this.st_ino;
}

static bool has_secret(const struct saved_file *file, const char *text)
{
    AUTO_FREE char *clean = secrets_replace(file->secrets, text);
    return !text_equals(clean, text);
}

/* Holes take time to save and next to no room, so a limit on the size would never end them. */
static bool take_holes(struct saved_file *file, int fd)
{
    struct stat status;
    if (!file->max_size || fstat(fd, &status) < 0 || status.st_size <= status.st_blocks * 512 ||
        lseek(fd, 0, SEEK_HOLE) == status.st_size)
        return true;
    uint64_t holes = (uint64_t)(status.st_size - status.st_blocks * 512);
    if (holes > MAX_HOLES - file->holes)
        return false;
    file->holes += holes;
    return true;
}

static bool add_entry(struct saved_file *file, struct file_entry entry, json_t *all_blanks)
{
    const char *path = entry.path;
    AUTO_FREE char *name = text_format(FILES_PREFIX "%s", path);
    AUTO_CLOSE int fd = entry.kind == ENTRY_FILE ? entry_open(file->work_dir, path, &entry) : -1;
    if (entry.kind == ENTRY_GONE || (fd >= 0 && is_earlier_save(file, fd)))
        return true;
    if (entry.kind == ENTRY_OTHER) {
        saved_file_pass_over(file, path, explain_file_failure(ENXIO));
        return true;
    }
    if (entry.kind == ENTRY_FAILED) {
        saved_file_leave_out(file, path, explain_file_failure(entry.failure));
        return true;
    }
    if (has_secret(file, path) || (entry.kind == ENTRY_LINK && has_secret(file, entry.target))) {
        saved_file_leave_out(file, path, "its path holds a secret");
        return true;
    }
    if (fd >= 0 && !take_holes(file, fd)) {
        saved_file_leave_out(file, path, "it is a sparse file, and too large to save");
        return true;
    }
    json_auto_t *blanks = json_array();
    entry.path = name;
    if (!name || !blanks || !packer_begin_member(file->packer, &entry) ||
        (fd >= 0 && !add_content(file, fd, entry.size, blanks)))
        return false;
    file->file_count += fd >= 0;
    if (fd >= 0 && entry_look(fd, "", NULL).version != entry.version)
        saved_file_leave_out(file, path, "it changed while it was saved, and may be inconsistent");
    if (json_array_size(blanks) && json_object_set(all_blanks, path, blanks) < 0)
        saved_file_leave_out(file, path, "a secret in it has become zeros");
    return true;
}

static bool is_hidden(const struct saved_file *file, const char *path)
{
    if (!file->rules.list.size)
        return false;
    AUTO_FREE char *whole = text_format("%s/%s", file->work_dir, path);
    return !whole || file_rules_access(&file->rules, whole) == ACCESS_NONE;
}

static bool add_files(struct saved_file *file)
{
    AUTO(tree) *tree = tree_new(file->work_dir, TREE_WHOLE);
    json_auto_t *blanks = json_object();
    if (!tree || !blanks)
        return false;
    survey_walk(&(struct survey){&file->rules}, NULL);
    tree_begin(tree, "");
    for (struct file_entry entry; tree_next(tree, &entry);)
        if (file->is_stopped || ((*entry.path || entry.failure) && !is_hidden(file, entry.path) &&
                                 !add_entry(file, entry, blanks)))
            return false;
    AUTO_FREE char *listed = json_to_text(file->left_out);
    AUTO_FREE char *clean = listed ? secrets_replace(file->secrets, listed) : NULL;
    json_auto_t *notes = json_pack("{sO so}", "blanks", blanks, "not_saved",
                                   clean ? json_read(clean, strlen(clean), NULL) : NULL);
    return add_json(file, FILES_MEMBER, notes);
}

/* An empty file, such as mkstemp makes, has nothing to lose. The draft refuses what is no file. */
static cellkeep_status check_replaceable(const struct saved_file *file, cellkeep_error **error)
{
    struct file_entry old = entry_look(AT_FDCWD, file->path, NULL);
    if (old.kind != ENTRY_FILE || !old.size)
        return CELLKEEP_OK;
    AUTO_CLOSE int fd = open(file->path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, CELLKEEP_INVALID, "cannot save over %s", file->path);
    if (saved_file_is_one(fd))
        return CELLKEEP_OK;
    return fail(error, CELLKEEP_INVALID,
                "cannot save to %s: that file is no saved session; choose another name, or remove "
                "it first",
                file->path);
}

static bool open_draft(struct saved_file *file)
{
    AUTO_FREE char *folder = path_folder(file->path);
    if (!folder)
        return false;
    const char *name = basename(file->path);
    draft_open(&file->draft, folder, *name && !text_equals(name, "..") ? name : ".",
               0600 | DRAFT_FLUSHED);
    /* It would else have the mode of the file that it replaces. */
    if (!file->draft.failure)
        fchmod(file->draft.fd, 0600);
    errno = file->draft.failure;
    return !errno && preface_write(file->draft.fd, &file->preface);
}

/* The autosave has the real draft, if there is one. */
static bool open_autosave(struct saved_file *file)
{
    if ((file->draft.fd = autosave_begin(file->autosave, file->path)) < 0)
        return false;
    file->preface.archive_start = entry_look(file->draft.fd, "", NULL).size;
    return true;
}

cellkeep_status saved_file_begin(struct saved_file *file, cellkeep_error **error)
{
    TRY(container_load_libraries(error));
    TRY(check_replaceable(file, error));
    char salt[33];
    text_random(salt, sizeof salt);
    json_object_update_new(file->header,
                           json_pack("{si sb ss so}", "format", SAVED_FORMAT, "has_files",
                                     file->work_dir != NULL, "salt", salt, "secrets",
                                     secrets_make_checks(file->secrets, salt)));
    if (!(file->autosave ? open_autosave(file) : open_draft(file)) ||
        !(file->packer = packer_new(file->draft.fd, file->max_size)) ||
        !add_json(file, HEADER_MEMBER, file->header) ||
        (file->record && !add_text(file, RECORD_MEMBER, file->record, MAX_RECORD_MEMBER)) ||
        (file->work_dir && !add_files(file)) || !packer_end_frame(file->packer))
        return fail_to_write(file, error);
    return CELLKEEP_OK;
}

/* A member's size comes before it, so the stream is cut into many. */
static cellkeep_status receive_members(struct saved_file *file, const char *prefix,
                                       cellkeep_error **error)
{
    AUTO_FREE char *piece = malloc(PIECE_SIZE);
    if (!piece)
        return fail_memory(error);
    for (size_t number = 0, size;
         !file->is_stopped && (size = saved_file_receive_piece(file, piece));) {
        char name[48];
        snprintf(name, sizeof name, "%s%08zu", prefix, number++);
        if (!packer_add(file->packer, name, piece, size))
            return fail_to_write(file, error);
        saved_file_start_flush(file);
    }
    return file->is_stopped ? CELLKEEP_CANCELLED : CELLKEEP_OK;
}

cellkeep_status saved_file_receive_packages(struct saved_file *file, cellkeep_error **error)
{
    return receive_members(file, PACKAGES_PREFIX, error);
}

cellkeep_status saved_file_receive_variables(struct saved_file *file, cellkeep_error **error)
{
    return receive_members(file, VARIABLES_PREFIX, error);
}

cellkeep_status saved_file_end_archive(struct saved_file *file, cellkeep_error **error)
{
    if (!packer_add(file->packer, END_MEMBER, "", 0) || !packer_finish(file->packer))
        return fail_to_write(file, error);
    file->archive_end = entry_look(file->draft.fd, "", NULL).size;
    return CELLKEEP_OK;
}

cellkeep_status saved_file_commit(struct saved_file *file, cellkeep_error **error)
{
    int fd = file->draft.fd;
    if (file->autosave && *file->why_no_image)
        return fail(error, CELLKEEP_UNAVAILABLE, "%s", file->why_no_image);
    if (file->autosave)
        return autosave_commit(file->autosave, &file->preface) ? CELLKEEP_OK
                                                               : fail_to_write(file, error);
    if (*file->why_no_image ? ftruncate(fd, (off_t)file->archive_end) < 0
                            : !preface_write(fd, &file->preface))
        return fail_to_write(file, error);
    TRY(check_replaceable(file, error));
    file->size = entry_look(fd, "", NULL).size;
    errno = draft_finish(&file->draft);
    return errno ? fail_to_write(file, error) : CELLKEEP_OK;
}

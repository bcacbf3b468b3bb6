/* No file is unpacked before the whole file has been checked, and the kernel runs nothing that has
 * not been. */
#include "executors/places/place.h"
#include "executors/saving/saved_file.h"
#include "executors/saving/secrets.h"
#include "support/json.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/socket.h>

/* As in _cellkeep_saving/layout.py. */
#define VERIFIED "\x01"
/* What even an empty file or folder costs. */
#define DISK_BLOCK_SIZE (4 * KIB)

static cellkeep_status refuse(const struct saved_file *file, const char *why,
                              cellkeep_error **error)
{
    if (file->is_stopped)
        return CELLKEEP_CANCELLED;
    const char *problem = file->unpacker ? unpacker_problem(file->unpacker) : NULL;
    return fail(
        error, text_equals(problem, UNPACKER_CANNOT_READ) ? CELLKEEP_UNAVAILABLE : CELLKEEP_INVALID,
        "cannot resume %s: %s", file->path, problem ? problem : why);
}

bool saved_file_is_one(int fd)
{
    struct unpacker *unpacker = unpacker_new(fd, preface_read(fd).archive_start, 0);
    struct file_entry first;
    bool is_one =
        unpacker && unpacker_next(unpacker, &first) && text_equals(first.path, HEADER_MEMBER);
    unpacker_free(unpacker);
    return is_one;
}

/* At the end, the member's path is empty. */
static void advance(struct saved_file *file)
{
    if (file->is_stopped || !unpacker_next(file->unpacker, &file->member))
        file->member = (struct file_entry){.path = ""};
}

/* The text of the member, if it has that name and is not too large; else NULL. */
static char *take_text(struct saved_file *file, const char *name, size_t most)
{
    if (!text_equals(file->member.path, name) || file->member.size > most)
        return NULL;
    AUTO_BUFFER text = BUFFER(most);
    const char *data;
    buffer_add(&text, "");
    for (size_t size; !file->is_stopped && unpacker_read(file->unpacker, &data, &size);)
        buffer_append(&text, data, size);
    advance(file);
    return buffer_take(&text);
}

static json_t *take_json(struct saved_file *file, const char *name)
{
    AUTO_FREE char *text = take_text(file, name, MAX_JSON_MEMBER);
    return text ? json_read(text, strlen(text), NULL) : NULL;
}

static cellkeep_status read_header(struct saved_file *file, cellkeep_error **error)
{
    unpacker_free(file->unpacker);
    if (!(file->unpacker =
              unpacker_new(file->fd, file->preface.archive_start, file->preface.archive_end)))
        return fail_memory(error);
    advance(file);
    json_decref(file->header);
    file->header = take_json(file, HEADER_MEMBER);
    json_int_t format = json_integer_value(json_object_get(file->header, "format"));
    if (format > SAVED_FORMAT && unpacker_verify(file->unpacker))
        return fail(error, CELLKEEP_UNSUPPORTED,
                    "cannot resume %s: it has format %lld, and cellkeep %s reads up to %d; upgrade",
                    file->path, format, cellkeep_version(), SAVED_FORMAT);
    return format >= 1 && format <= SAVED_FORMAT ? CELLKEEP_OK
                                                 : refuse(file, "it is no saved session", error);
}

static cellkeep_status check_end(struct saved_file *file, cellkeep_error **error)
{
    if (!text_equals(file->member.path, END_MEMBER) || !unpacker_verify(file->unpacker))
        return refuse(file, "it is cut short or damaged", error);
    return CELLKEEP_OK;
}

/* The member's path in the work directory, to free. NULL unless it is plain. */
static char *path_of_file(const struct file_entry *member)
{
    const char *path = member->path + strlen(FILES_PREFIX);
    size_t size = strlen(path);
    AUTO_FREE char *bare =
        strndup(path, size - (member->kind == ENTRY_FOLDER && text_ends(path, "/")));
    return bare && *bare && entry_path_is_plain(bare) ? TAKE(bare) : NULL;
}

static cellkeep_status check_all(struct saved_file *file, cellkeep_error **error)
{
    uint64_t room = file->max_size;
    for (; *file->member.path && !text_equals(file->member.path, END_MEMBER); advance(file)) {
        bool is_file = text_starts(file->member.path, FILES_PREFIX);
        AUTO_FREE char *path = is_file ? path_of_file(&file->member) : NULL;
        if (is_file && !path)
            return refuse(file, "a path in it leads outside the work directory", error);
        if (!is_file || !file->max_size)
            continue;
        uint64_t size = MAX(file->member.size, DISK_BLOCK_SIZE);
        if (size > room)
            return fail(error, CELLKEEP_UNAVAILABLE,
                        "cannot resume %s: its files take more than the %" PRIu64
                        " bytes that there is room for",
                        file->path, file->max_size);
        room -= size;
    }
    return check_end(file, error);
}

static cellkeep_status unpack_files(struct saved_file *file, cellkeep_error **error)
{
    json_auto_t *made = json_object();
    for (; text_starts(file->member.path, FILES_PREFIX); advance(file)) {
        AUTO_FREE char *path = path_of_file(&file->member);
        int failure = path ? saved_file_unpack(file, path, made) : ENOMEM;
        if (failure && !file->is_stopped)
            return fail(error, CELLKEEP_UNAVAILABLE, "cannot resume %s: cannot unpack %s: %s",
                        file->path, path ? path : "a file", explain_file_failure(failure));
    }
    json_auto_t *notes = take_json(file, FILES_MEMBER);
    if (!notes)
        return refuse(file, "it is cut short or damaged", error);
    json_array_extend(file->left_out, json_object_get(notes, "not_saved"));
    saved_file_fill_blanks(file, json_object_get(notes, "blanks"), made);
    return CELLKEEP_OK;
}

cellkeep_status saved_file_check_autosave(const struct saved_file *file, cellkeep_error **error)
{
    if (!file->preface.archive_start || !*file->why_no_image)
        return CELLKEEP_OK;
    return fail(error, CELLKEEP_UNSUPPORTED, "cannot resume %s, which has only an image: %s",
                file->path, file->why_no_image);
}

cellkeep_status saved_file_open(struct saved_file *file, cellkeep_error **error)
{
    TRY(container_load_libraries(error));
    struct file_entry entry;
    file->fd = open(file->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file->fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == EIO))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot resume %s", file->path);
    if (!entry_of_open_file(file->fd, &entry))
        return refuse(file, explain_file_failure(entry.failure), error);
    file->preface = preface_read(file->fd);
    TRY(read_header(file, error));
    file->record = take_text(file, RECORD_MEMBER, MAX_RECORD_MEMBER);
    json_auto_t *notes = take_json(file, FILES_MEMBER);
    /* With nothing to unpack, the one pass that sends the variables or the image also checks it. */
    bool unpacks = text_starts(file->member.path, FILES_PREFIX) ||
                   text_starts(file->member.path, PACKAGES_PREFIX);
    if (unpacks) {
        TRY(check_all(file, error));
        TRY(read_header(file, error));
        free(take_text(file, RECORD_MEMBER, MAX_RECORD_MEMBER));
    }
    json_auto_t *all_secrets = file->secrets;
    file->secrets = secrets_that_match(all_secrets, json_text_or(file->header, "salt", ""),
                                       json_object_get(file->header, "secrets"));
    if (!secrets_mend_record(file->secrets, file->header, &file->record))
        return fail_memory(error);
    TRY(saved_file_check_image(file, unpacks, error));
    TRY(saved_file_check_autosave(file, error));
    if (unpacks && json_is_true(json_object_get(file->header, "has_files")))
        TRY(unpack_files(file, error));
    else
        json_array_extend(file->left_out, json_object_get(notes, "not_saved"));
    bool has_more = text_starts(file->member.path, PACKAGES_PREFIX) ||
                    text_starts(file->member.path, VARIABLES_PREFIX);
    return has_more ? CELLKEEP_OK : check_end(file, error);
}

static cellkeep_status send_members(struct saved_file *file, const char *prefix,
                                    cellkeep_error **error)
{
    for (; text_starts(file->member.path, prefix); advance(file)) {
        const char *data;
        for (size_t size; unpacker_read(file->unpacker, &data, &size);)
            if (!saved_file_send(file, data, size))
                /* Damage may be why the kernel has given up. */
                return file->is_stopped || unpacker_verify(file->unpacker)
                           ? CELLKEEP_CANCELLED
                           : refuse(file, "", error);
    }
    return CELLKEEP_OK;
}

cellkeep_status saved_file_send_packages(struct saved_file *file, cellkeep_error **error)
{
    TRY(send_members(file, PACKAGES_PREFIX, error));
    return text_starts(file->member.path, VARIABLES_PREFIX) ? CELLKEEP_OK : check_end(file, error);
}

cellkeep_status saved_file_send_variables(struct saved_file *file, cellkeep_error **error)
{
    TRY(send_members(file, VARIABLES_PREFIX, error));
    TRY(check_end(file, error));
    return saved_file_send(file, VERIFIED, strlen(VERIFIED)) ? CELLKEEP_OK : CELLKEEP_CANCELLED;
}

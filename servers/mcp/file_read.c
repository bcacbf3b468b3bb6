#include "servers/mcp/answers.h"
#include "servers/mcp/file_kinds.h"
#include "servers/mcp/files.h"
#include "servers/mcp/images.h"
#include "servers/mcp/remarks.h"
#include "support/base64.h"
#include "support/files.h"
#include "support/handles.h"
#include "support/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>

#define COPY_NAME "copy"
#define MAX_CHARACTER_SIZE 4

/* Some of a file's bytes. */
struct part {
    struct buffer bytes;
    size_t offset;
    size_t file_size;
};

static void part_free(struct part *part)
{
    buffer_free(&part->bytes);
}

void file_copy_free(struct file_copy *copy)
{
    if (copy->folder) {
        unlinkat(copy->fd, COPY_NAME, 0);
        rmdir(copy->folder);
    }
    free(TAKE(copy->folder));
    close_descriptor(&copy->fd);
}

cellkeep_status file_read_prepare(struct file_copy *copy, const char *path, const json_t *listing,
                                  cellkeep_error **error)
{
    const json_t *file = json_array_get(json_object_get(listing, "files"), 0);
    json_int_t size = json_integer_value(json_object_get(file, "size"));
    /* The listing of a folder begins with something else, and the library will refuse that. */
    if (size > MAX_READ_SIZE &&
        text_equals(basename(json_text_or(file, "path", "")), basename(path)))
        return fail(error, CELLKEEP_INVALID,
                    "%s has %lld bytes, and read_file takes files of up to " MAX_READ_TEXT
                    "; use execute to print what you need of it, or to split it",
                    path, size);
    const char *parent = path_from_env("TMPDIR") ? path_from_env("TMPDIR") : "/tmp";
    AUTO_FREE char *folder = text_format("%s/cellkeep-read-XXXXXX", parent);
    if (folder && mkdtemp(folder)) {
        copy->folder = TAKE(folder);
        copy->fd = open(copy->folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    if (copy->fd < 0)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot make a folder in %s", parent);
    snprintf(copy->local_path, sizeof copy->local_path, "/proc/self/fd/%d/" COPY_NAME, copy->fd);
    return CELLKEEP_OK;
}

static cellkeep_status read_part(struct part *part, const struct file_copy *copy, size_t offset,
                                 size_t most, cellkeep_error **error)
{
    AUTO_CLOSE int fd = openat(copy->fd, COPY_NAME, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot read the file's copy");
    part->offset = offset;
    part->file_size = (size_t)status.st_size;
    if (offset > part->file_size)
        return fail(error, CELLKEEP_INVALID, "offset is past the end: the file has %zu bytes",
                    part->file_size);
    size_t size = MIN(most, part->file_size - offset);
    buffer_resize(&part->bytes, 0);
    char *room = buffer_reserve(&part->bytes, size + 1);
    if (!room || pread(fd, room, size, (off_t)offset) != (ssize_t)size)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot read the file's copy");
    buffer_resize(&part->bytes, size);
    return CELLKEEP_OK;
}

static size_t end_of(const struct part *part)
{
    return part->offset + part->bytes.size;
}

/* Cuts a part to whole characters, and to whole lines unless that loses half of it. False, with the
 * part unchanged, if it is not text. */
static bool trim_as_text(struct part *part)
{
    const char *data = buffer_text(&part->bytes);
    size_t start = 0, end = part->bytes.size;
    while (part->offset && start < MAX_CHARACTER_SIZE - 1 && text_is_continuation(data[start]))
        start++;
    if (end_of(part) < part->file_size) {
        const char *newline = memrchr(data + end / 2, '\n', end - end / 2);
        end = newline ? (size_t)(newline + 1 - data) : text_whole_size(data, end);
    }
    if (part->bytes.size &&
        (end <= start || memchr(data, '\0', end) || text_find_invalid(data + start, end - start)))
        return false;
    buffer_resize(&part->bytes, end);
    buffer_drop_front(&part->bytes, start);
    part->offset += start;
    return true;
}

static json_t *with_facts(json_t *answer, const struct part *part, const char *encoding)
{
    json_object_set_new(answer, "_meta",
                        json_pack("{s{sI sI sI ss}}", "cellkeep/file", "size",
                                  (json_int_t)part->file_size, "offset", (json_int_t)part->offset,
                                  "length", (json_int_t)part->bytes.size, "encoding", encoding));
    return answer;
}

static json_t *answer_image(const struct part *part, const char *path, const char *type)
{
    if (part->file_size > MAX_IMAGE_SIZE)
        return answer_text(true,
                           "%s has %zu bytes, and an image can have up to %g MB; use execute to "
                           "save a smaller one",
                           path, part->file_size, MAX_IMAGE_SIZE / 1e6);
    if (images_has_long_side(part->bytes.data, part->bytes.size))
        return answer_text(true,
                           "%s is over %d pixels a side, which is too large to show; use execute "
                           "to display it, or to save a smaller one",
                           path, MAX_IMAGE_SIDE);
    json_t *answer = answer_text(false, "%s: %s, %zu bytes", path, type, part->file_size);
    json_array_append_new(json_object_get(answer, "content"),
                          json_pack("{ss ss so}", "type", "image", "mimeType", type, "data",
                                    base64_encode(part->bytes.data, part->bytes.size)));
    return with_facts(answer, part, "image");
}

static json_t *answer_description(struct part *part, const char *path, struct buffer *remarks)
{
    AUTO_BUFFER words = BUFFER(MIB);
    file_kinds_describe(&words, &part->bytes, part->offset);
    buffer_resize(&part->bytes, 0);
    remarks_add(remarks, "open it with execute, or give encoding \"base64\" for its bytes");
    return with_facts(
        answer_text(false, "%s has %zu bytes. %s", path, part->file_size, buffer_text(&words)),
        part, "description");
}

static json_t *answer_part(struct part *part, bool is_text, size_t room, struct buffer *remarks)
{
    if (!is_text)
        buffer_resize(&part->bytes, MIN(part->bytes.size, room / 4 * 3));
    if (!part->file_size)
        remarks_add(remarks, "the file is empty");
    if (part->bytes.size < part->file_size)
        remarks_add(remarks, "bytes %zu to %zu of %zu", part->offset, end_of(part),
                    part->file_size);
    if (end_of(part) < part->file_size)
        remarks_add(remarks, "offset %zu gives the next part", end_of(part));
    json_t *text = is_text ? json_stringn(buffer_text(&part->bytes), part->bytes.size)
                           : base64_encode(part->bytes.data, part->bytes.size);
    return with_facts(answer_new(false, text), part, is_text ? "text" : "base64");
}

/* 0 if it is left out. */
static size_t count_in(const json_t *arguments, const char *name)
{
    double number;
    return json_to_number(json_object_get(arguments, name), &number) ? (size_t)number : 0;
}

json_t *file_read_answer(const struct file_copy *copy, const json_t *arguments, size_t room,
                         struct buffer *remarks)
{
    AUTO(cellkeep_error) *error = NULL;
    CLEANUP(part_free) struct part part = {BUFFER(GIB)};
    size_t offset = count_in(arguments, "offset"), length = count_in(arguments, "length");
    bool wants_base64 = text_equals(json_text_or(arguments, "encoding", NULL), "base64");
    if (!offset && !wants_base64) {
        if (read_part(&part, copy, 0, MAX_IMAGE_SIZE, &error))
            return answer_error(error);
        const char *type = images_type_of(part.bytes.data, part.bytes.size);
        if (type)
            return answer_image(&part, json_text_or(arguments, "path", ""), type);
    }
    room = MAX(room, MAX_CHARACTER_SIZE);
    if (read_part(&part, copy, offset, length ? MIN(length, room) : room, &error))
        return answer_error(error);
    if (wants_base64 || trim_as_text(&part))
        return answer_part(&part, !wants_base64, room, remarks);
    if (length && length < 2 * (size_t)MAX_CHARACTER_SIZE)
        return answer_text(true, "these bytes are not whole characters of UTF-8; give a greater "
                                 "length, or encoding \"base64\"");
    return answer_description(&part, json_text_or(arguments, "path", ""), remarks);
}

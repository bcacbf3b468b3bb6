#include "servers/mcp/answers.h"
#include "servers/mcp/files.h"
#include "support/base64.h"
#include "support/files.h"
#include "support/text.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

static cellkeep_status decode(struct buffer *bytes, const char *text, size_t size,
                              cellkeep_error **error)
{
    if (base64_decode(bytes, text, size))
        return CELLKEEP_OK;
    return bytes->failed
               ? fail_memory(error)
               : fail(error, CELLKEEP_INVALID,
                      "content is not base64 with its padding; for text, leave encoding out");
}

cellkeep_status file_copy_fill(struct file_copy *copy, const char *data, size_t size,
                               cellkeep_error **error)
{
    /* A new file in memory is executable, and that would carry over. */
    copy->fd = memfd_create("write_file", MFD_CLOEXEC);
    if (copy->fd < 0 || fchmod(copy->fd, 0600) < 0 || !file_write_all(copy->fd, data, size))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot hold the content");
    snprintf(copy->local_path, sizeof copy->local_path, "/proc/self/fd/%d", copy->fd);
    return CELLKEEP_OK;
}

cellkeep_status file_write_prepare(struct file_copy *copy, const json_t *arguments,
                                   cellkeep_error **error)
{
    const json_t *content = json_object_get(arguments, "content");
    const char *data = json_string_value(content);
    size_t size = json_string_length(content);
    AUTO_BUFFER bytes = BUFFER(GIB);
    if (text_equals(json_text_or(arguments, "encoding", NULL), "base64")) {
        TRY(decode(&bytes, data, size, error));
        data = bytes.data;
        size = bytes.size;
    }
    if (size > MAX_WRITTEN_SIZE)
        return fail(error, CELLKEEP_INVALID,
                    "the content has %zu bytes, and write_file takes up to " MAX_WRITTEN_TEXT
                    "; write several files, and join them with execute",
                    size);
    return file_copy_fill(copy, data, size, error);
}

json_t *file_write_answer(const json_t *reply)
{
    return answer_text(false, "Wrote %s in the work directory. Bytes: %lld.",
                       json_text_or(reply, "path", ""),
                       json_integer_value(json_object_get(reply, "size")));
}

#include "servers/mcp/answers.h"

#include "servers/mcp/images.h"
#include "servers/mcp/remarks.h"
#include "servers/mcp/warnings.h"
#include "sessions/listings.h"
#include "support/text.h"

#include <stdarg.h>
#include <stdint.h>

#define LATEST_STEPS_SHOWN 40
#define MAX_NAMED_FILES 20
#define MAX_NAMED_PROBLEMS 5

static json_t *text_content(json_t *text)
{
    return json_pack("{ss so}", "type", "text", "text", text);
}

json_t *answer_new(bool is_error, json_t *text)
{
    return json_pack("{s[o] sb}", "content", text_content(text), "isError", is_error);
}

static json_t *answer_buffer(bool is_error, const struct buffer *text)
{
    return answer_new(is_error, json_from_bytes(buffer_text(text), text->size));
}

json_t *answer_text(bool is_error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_t *text = json_vsprintf(format, arguments);
    va_end(arguments);
    return answer_new(is_error, text);
}

json_t *answer_error(const cellkeep_error *error)
{
    return answer_text(true, "%s", cellkeep_error_message(error));
}

void answer_add_remarks(json_t *answer, const struct buffer *remarks)
{
    if (!remarks->size)
        return;
    json_t *first = json_array_get(json_object_get(answer, "content"), 0);
    AUTO_BUFFER text = BUFFER(SIZE_MAX / 4);
    json_join(&text, json_object_get(first, "text"));
    remarks_write(&text, remarks);
    json_object_set_new(first, "text", json_from_bytes(buffer_text(&text), text.size));
}

const char *answer_summary(const json_t *answer)
{
    return json_text_or(json_array_get(json_object_get(answer, "content"), 0), "text", "");
}

static void remark_on_files(struct buffer *remarks, const char *verb, const json_t *files)
{
    AUTO_BUFFER text = BUFFER(MIB);
    size_t count = json_array_size(files);
    for (size_t i = 0; i < count && i < MAX_NAMED_FILES; i++) {
        buffer_add(&text, i ? ", " : "");
        json_join(&text, json_array_get(files, i));
    }
    if (count > MAX_NAMED_FILES)
        buffer_printf(&text, " and %zu more", count - MAX_NAMED_FILES);
    if (count)
        remarks_add(remarks, "%s %s", verb, buffer_text(&text));
}

static void remark_on_images(struct buffer *remarks, struct image_counts counts,
                             const json_t *fields)
{
    if (counts.reduced)
        remarks_add(remarks, "%zu of the images scaled down", counts.reduced);
    if (counts.left_out)
        remarks_add(remarks,
                    "%zu of the images left out: a call shows up to %d valid ones of up to %g MB "
                    "and %d pixels a side",
                    counts.left_out, MAX_IMAGES, MAX_IMAGE_SIZE / 1e6, MAX_IMAGE_SIDE);
    if (counts.reduced || counts.left_out)
        remark_on_files(remarks, "saved in full as", json_object_get(fields, "files"));
}

/* The note has what was lost. What merely cannot be copied, such as a pipe, is told as progress,
 * which a model does not see. */
static void remark_on_copies(struct buffer *remarks, const json_t *fields)
{
    const json_t *problems = json_object_get(fields, "copy_problems");
    const char *note = json_text_or(fields, "note", "");
    for (size_t i = 0; i < json_array_size(problems) && i < MAX_NAMED_PROBLEMS; i++) {
        const json_t *problem = json_array_get(problems, i);
        const char *words = json_text_or(problem, "problem", "");
        if (!strstr(note, words))
            remarks_add(remarks, "the file %.200s %s", json_text_or(problem, "path", ""), words);
    }
}

/* The library has ended the output with its note, which is to share a line with the other remarks.
 */
static void drop_note_line(struct buffer *text, const char *note)
{
    AUTO_FREE char *line = note ? text_format("[cellkeep: %s]\n", note) : NULL;
    size_t size = line ? strlen(line) : 0;
    if (size && size <= text->size && text_equals(text->data + text->size - size, line))
        buffer_resize(text, text->size - size);
}

/* With the number by which to go back, should the change be a surprise. */
static void remark_on_changes(struct buffer *remarks, const json_t *fields)
{
    const char *summary = json_text_or(fields, "changes_summary", NULL);
    if (summary)
        remarks_add(remarks, "step %lld; %s",
                    (long long)json_integer_value(json_object_get(fields, "index")), summary);
}

/* The library's note tells of any other outcome. */
static void remark_on_outcome(struct buffer *remarks, const json_t *fields)
{
    const char *status = json_text_or(fields, "status", "");
    if (text_equals(status, "ok") && !json_string_length(json_object_get(fields, "output")) &&
        !json_text_or(fields, "changes_summary", NULL)) {
        remarks_add(remarks, "ran to its end, with no output");
    } else if (text_equals(status, "error")) {
        bool kept = text_equals(json_text_or(fields, "state", ""), "kept");
        remarks_add(remarks, "failed with exit code %d%s",
                    (int)json_integer_value(json_object_get(fields, "exit_code")),
                    kept ? "; variables are as the code left them" : "");
    }
    remarks_add(remarks, "%s", json_text_or(fields, "note", ""));
}

/* For programs. As structuredContent, some clients would show it in place of text and images. */
static json_t *facts(const json_t *fields)
{
    static const char *const names[] = {"index",
                                        "language",
                                        "status",
                                        "exit_code",
                                        "state",
                                        "truncated",
                                        "error",
                                        "duration_ms",
                                        "files",
                                        "changed_files",
                                        "not_restored",
                                        "changed_files_complete",
                                        "unprotected",
                                        "deleted_files",
                                        "copy_problems",
                                        "tool_calls",
                                        "tool_calls_omitted",
                                        "changes",
                                        "changes_omitted"};
    json_t *chosen = json_object();
    for (size_t i = 0; i < COUNT(names); i++)
        json_object_set(chosen, names[i], json_object_get(fields, names[i]));
    json_object_set(chosen, "file_undo", json_object_get(fields, "file_undo"));
    json_object_set(chosen, "files_unprotected", json_object_get(fields, "files_unprotected"));
    return json_pack("{so}", "cellkeep/result", chosen);
}

json_t *answer_block(const json_t *fields, json_t *heard_warnings, struct buffer *remarks)
{
    AUTO_BUFFER text = BUFFER(SIZE_MAX / 4);
    json_join(&text, json_object_get(fields, "output"));
    drop_note_line(&text, json_text_or(fields, "note", NULL));
    remark_on_outcome(remarks, fields);
    remark_on_changes(remarks, fields);
    warnings_fold(&text, json_object_get(fields, "outputs"), heard_warnings, remarks);
    json_auto_t *images = json_array();
    remark_on_images(remarks, images_collect(json_object_get(fields, "outputs"), images), fields);
    remark_on_copies(remarks, fields);
    remark_on_files(remarks, "wrote", json_object_get(fields, "changed_files"));
    remark_on_files(remarks, "deleted", json_object_get(fields, "deleted_files"));
    json_t *answer = answer_buffer(!text_equals(json_text_or(fields, "status", ""), "ok"), &text);
    json_array_extend(json_object_get(answer, "content"), images);
    json_object_set_new(answer, "_meta", facts(fields));
    return answer;
}

json_t *answer_variables(const json_t *listing)
{
    AUTO_BUFFER text = BUFFER(4 * MIB);
    listing_variables(&text, listing);
    return answer_buffer(false, &text);
}

/* Of the older steps, a model is shown only those that it can go back to. */
json_t *answer_history(const json_t *reply)
{
    const json_t *steps = json_object_get(reply, "steps");
    json_t *shown = json_array();
    size_t count = json_array_size(steps);
    for (size_t i = 0; i < count; i++)
        if (!i || i + LATEST_STEPS_SHOWN >= count ||
            json_is_true(json_object_get(json_array_get(steps, i), "held")))
            json_array_append(shown, json_array_get(steps, i));
    json_int_t omitted = json_integer_value(json_object_get(reply, "omitted")) +
                         (json_int_t)(count - json_array_size(shown));
    json_auto_t *history = json_pack("{so sI sO*}", "steps", shown, "omitted", omitted, "present",
                                     json_object_get(reply, "present"));
    AUTO_BUFFER text = BUFFER(MIB);
    listing_history(&text, history);
    return answer_buffer(false, &text);
}

json_t *answer_rollback(const json_t *reply)
{
    AUTO_BUFFER text = BUFFER(MIB);
    const char *label = json_text_or(reply, "label", NULL);
    if (label) {
        buffer_printf(&text, "Variables are back as they were at checkpoint '%s'.\n", label);
        listing_not_restored(&text, reply);
    } else {
        listing_rollback(&text, reply);
    }
    buffer_resize(&text, text.size - (text.size > 0));
    return answer_buffer(false, &text);
}

json_t *answer_fork(const char *name, const json_t *reply)
{
    AUTO_BUFFER text = BUFFER(MIB);
    buffer_printf(&text, "Forked as session '%s'. Its copy of the files goes when it is closed.\n",
                  name);
    listing_not_restored(&text, reply);
    buffer_resize(&text, text.size - (text.size > 0));
    return answer_buffer(false, &text);
}

#include "cli/mcp/answers.h"

#include "cli/mcp/images.h"
#include "support/text.h"

#include <stdarg.h>
#include <stdint.h>

#define MAX_NAMED_FILES 20

static json_t *text_content(json_t *text)
{
    return json_pack("{ss so}", "type", "text", "text", text);
}

static json_t *answer_new(bool is_error, json_t *text)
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

void answer_prepend(json_t *answer, const char *text)
{
    json_array_insert_new(json_object_get(answer, "content"), 0, text_content(json_string(text)));
}

const char *answer_summary(const json_t *answer)
{
    return json_text_or(json_array_get(json_object_get(answer, "content"), 0), "text", "");
}

static void add_list(struct buffer *text, const json_t *items, size_t most)
{
    size_t count = json_array_size(items);
    for (size_t i = 0; i < count && i < most; i++) {
        buffer_add(text, i ? ", " : "");
        json_join(text, json_array_get(items, i));
    }
    if (count > most)
        buffer_printf(text, " and %zu more", count - most);
}

static void begin_remark(struct buffer *text)
{
    buffer_add(text,
               text->size && text->data[text->size - 1] != '\n' ? "\n[cellkeep: " : "[cellkeep: ");
}

/* The library itself ends the output with a line on any other outcome. */
static void remark_on_outcome(struct buffer *text, const json_t *fields)
{
    const char *status = json_text_or(fields, "status", "");
    if (text_equals(status, "ok") && !text->size) {
        begin_remark(text);
        buffer_add(text, "ran to its end, with no output]");
    } else if (text_equals(status, "error")) {
        bool kept = text_equals(json_text_or(fields, "state", ""), "kept");
        begin_remark(text);
        buffer_printf(text, "failed with exit code %d%s]",
                      (int)json_integer_value(json_object_get(fields, "exit_code")),
                      kept ? "; variables are as the code left them" : "");
    }
}

/* For programs. As structuredContent, some clients would show it in place of text and images. */
static json_t *facts(const json_t *fields)
{
    static const char *const names[] = {"index",         "language",     "status",
                                        "exit_code",     "state",        "truncated",
                                        "error",         "duration_ms",  "files",
                                        "changed_files", "not_restored", "changed_files_complete"};
    json_t *chosen = json_object();
    for (size_t i = 0; i < COUNT(names); i++)
        json_object_set(chosen, names[i], json_object_get(fields, names[i]));
    return json_pack("{so}", "cellkeep/result", chosen);
}

json_t *answer_block(const json_t *fields)
{
    AUTO_BUFFER text = BUFFER(SIZE_MAX / 4);
    json_join(&text, json_object_get(fields, "output"));
    remark_on_outcome(&text, fields);
    const json_t *changed = json_object_get(fields, "changed_files");
    if (json_array_size(changed)) {
        begin_remark(&text);
        buffer_add(&text, "wrote ");
        add_list(&text, changed, MAX_NAMED_FILES);
        buffer_add(&text, "]");
    }
    json_auto_t *images = json_array();
    size_t left_out = images_collect(json_object_get(fields, "outputs"), images);
    if (left_out) {
        begin_remark(&text);
        buffer_printf(
            &text, "%zu of the images left out: a call shows up to %d valid ones of up to %g MB]",
            left_out, MAX_IMAGES, MAX_IMAGE_SIZE / 1e6);
    }
    json_t *answer = answer_buffer(!text_equals(json_text_or(fields, "status", ""), "ok"), &text);
    json_array_extend(json_object_get(answer, "content"), images);
    json_object_set_new(answer, "_meta", facts(fields));
    return answer;
}

static long long number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static void describe_variable(struct buffer *text, const json_t *variable)
{
    const json_t *shape = json_object_get(variable, "shape"), *item;
    const char *dtype = json_text_or(variable, "dtype", NULL);
    const char *value = json_text_or(variable, "value", NULL);
    size_t index;
    buffer_printf(text, "%s: %s", json_text_or(variable, "name", "?"),
                  json_text_or(variable, "type", "?"));
    json_array_foreach(shape, index, item)
        buffer_printf(text, "%s%lld", index ? " x " : ", shape ", json_integer_value(item));
    if (json_object_get(variable, "length"))
        buffer_printf(text, ", length %lld", number_at(variable, "length"));
    if (dtype)
        buffer_printf(text, ", dtype %s", dtype);
    if (number_at(variable, "size_bytes") >= 1000000)
        buffer_printf(text, ", %lld MB", number_at(variable, "size_bytes") / 1000000);
    json_array_foreach(json_object_get(variable, "columns"), index, item)
        buffer_printf(text, "%s%s (%s)", index ? ", " : ", columns ",
                      json_text_or(item, "name", "?"), json_text_or(item, "dtype", "?"));
    if (number_at(variable, "columns_omitted"))
        buffer_printf(text, " and %lld more", number_at(variable, "columns_omitted"));
    buffer_printf(text, "%s%s\n", value ? " = " : "", value ? value : "");
}

json_t *answer_variables(const json_t *listing)
{
    AUTO_BUFFER text = BUFFER(4 * MIB);
    const json_t *variable;
    size_t index;
    json_array_foreach(json_object_get(listing, "variables"), index, variable)
        describe_variable(&text, variable);
    if (number_at(listing, "omitted"))
        buffer_printf(&text, "and %lld more\n", number_at(listing, "omitted"));
    if (!text.size)
        buffer_add(&text, "The session has no variables.");
    return answer_buffer(false, &text);
}

json_t *answer_rollback(const char *label, const json_t *reply)
{
    AUTO_BUFFER text = BUFFER(MIB);
    const json_t *missing = json_object_get(reply, "not_restored");
    buffer_printf(&text, "Variables are back as they were at checkpoint '%s'.", label);
    if (json_array_size(missing)) {
        buffer_add(&text, " Not restored: ");
        add_list(&text, missing, SIZE_MAX);
        buffer_add(&text, ".");
    }
    return answer_buffer(false, &text);
}

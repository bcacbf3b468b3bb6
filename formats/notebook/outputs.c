/* From results to the outputs of cells. */
#include "formats/notebook/notebook.h"

#include "support/text.h"

/* Longer text is stored as one string, which is as valid and takes far less memory. */
#define MAX_SPLIT_SIZE MIB

json_t *notebook_split_lines(const char *text, size_t size)
{
    if (size > MAX_SPLIT_SIZE)
        return json_stringn_nocheck(text, size);
    json_t *lines = json_array();
    for (const char *end = text + size, *next; text < end; text = next) {
        next = memchr(text, '\n', (size_t)(end - text));
        next = next ? next + 1 : end;
        if (json_array_append_new(lines, json_stringn_nocheck(text, (size_t)(next - text))) < 0)
            return json_decref(lines), NULL;
    }
    return lines;
}

bool notebook_is_text(const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!json_is_text(json_array_get(value, i)))
            return false;
    return json_is_array(value) || json_is_text(value);
}

static void mend_text(json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    if (notebook_is_text(value))
        return;
    AUTO_FREE char *text = value ? json_to_text(value) : NULL;
    json_object_set_new(object, key, json_string(text ? text : ""));
}

static bool holds_json(const char *mime_type)
{
    return text_equals(mime_type, "application/json") ||
           (text_starts(mime_type, "application/") && text_ends(mime_type, "+json"));
}

static void mend_member(json_t *output, const char *key)
{
    json_t *value = json_object_get(output, key), *part;
    if (text_among(key, "data metadata")) {
        if (!json_is_object(value))
            json_object_set_new(output, key, json_object());
    } else if (text_equals(key, "execution_count")) {
        if (!json_is_integer(value) || json_integer_value(value) < 0)
            json_object_set_new(output, key, json_null());
    } else if (text_equals(key, "traceback")) {
        if (!json_is_array(value) || !notebook_is_text(value))
            json_object_set_new(output, key, json_pack("[O*]", json_is_text(value) ? value : NULL));
    } else if (text_equals(key, "text")) {
        mend_text(output, key);
    } else if (!json_is_text(value)) {
        json_object_set_new(output, key, json_string(text_equals(key, "name") ? "stdout" : ""));
    }
    const char *mime_type;
    json_t *bundle = text_equals(key, "data") ? json_object_get(output, key) : NULL;
    json_object_foreach(bundle, mime_type, part)
        if (!holds_json(mime_type))
            mend_text(bundle, mime_type);
}

bool notebook_mend_output(json_t *output)
{
    static const struct shape {
        const char *type, *members[3];
    } shapes[] = {
        {"stream", {"name", "text"}},
        {"display_data", {"data", "metadata"}},
        {"execute_result", {"data", "metadata", "execution_count"}},
        {"error", {"ename", "evalue", "traceback"}},
    };
    const struct shape *shape = shapes;
    while (!text_equals(shape->type, json_text_or(output, "output_type", NULL)))
        if (++shape == shapes + COUNT(shapes))
            return false;
    json_auto_t *valid = json_pack("{ss}", "output_type", shape->type);
    for (size_t i = 0; i < COUNT(shape->members) && shape->members[i]; i++) {
        mend_member(output, shape->members[i]);
        json_object_set(valid, shape->members[i], json_object_get(output, shape->members[i]));
    }
    return valid && json_object_clear(output) == 0 && json_object_update(output, valid) == 0;
}

static void split_member(json_t *object, const char *key)
{
    const json_t *text = json_object_get(object, key);
    if (json_is_string(text))
        json_object_set_new(
            object, key, notebook_split_lines(json_string_value(text), json_string_length(text)));
}

static bool prepare_output(json_t *output)
{
    if (!notebook_mend_output(output))
        return false;
    split_member(output, "text");
    json_t *bundle = json_object_get(output, "data"), *part;
    const char *mime_type;
    json_object_foreach(bundle, mime_type, part)
        if (text_starts(mime_type, "text/") ||
            text_among(mime_type, "application/javascript image/svg+xml"))
            split_member(bundle, mime_type);
    return true;
}

static void update_displays(cellkeep_notebook *notebook, json_t *displays)
{
    const char *id;
    json_t *content, *output;
    size_t index;
    json_object_foreach(displays, id, content)
        json_array_foreach(json_object_get(notebook->displays, id), index, output) {
            json_object_update(output, content);
            prepare_output(output);
        }
}

static void remember_display(cellkeep_notebook *notebook, const char *id, json_t *output)
{
    if (!json_object_get(notebook->displays, id))
        json_object_set_new(notebook->displays, id, json_array());
    json_array_append(json_object_get(notebook->displays, id), output);
}

/* What the outputs alone would not tell a reader. */
static void add_remarks(json_t *outputs, const json_t *result)
{
    AUTO_BUFFER text = BUFFER(MIB);
    const char *note = json_text_or(result, "note", NULL);
    int exit_code = (int)json_integer_value(json_object_get(result, "exit_code"));
    bool explained = note;
    for (size_t i = 0; i < json_array_size(outputs); i++)
        explained |= json_object_get(json_array_get(outputs, i), "traceback") != NULL;
    if (note)
        buffer_add(&text, note);
    else if (exit_code && !explained)
        buffer_printf(&text, "exit code %d", exit_code);
    if (json_is_false(json_object_get(result, "outputs_complete")))
        buffer_printf(&text, "%sSome outputs were left out; --max-structured is the cap.",
                      note        ? " "
                      : text.size ? ". "
                                  : "");
    if (text.size)
        json_array_append_new(outputs,
                              json_pack("{ss ss s[o]}", "output_type", "stream", "name", "stderr",
                                        "text", json_sprintf("[cellkeep: %s]\n", text.data)));
}

static json_t *read_result(const cellkeep_result *result)
{
    AUTO_FREE char *text = cellkeep_result_to_json(result);
    return text ? json_read(text, strlen(text), NULL) : NULL;
}

/* `fields` are those of a result, or NULL for lack of memory. */
static cellkeep_status set_outputs(cellkeep_notebook *notebook, size_t cell, json_t *fields,
                                   cellkeep_error **error)
{
    json_t *target = notebook_code_cell(notebook, cell, error), *output;
    if (!target)
        return CELLKEEP_INVALID;
    json_auto_t *outputs = json_array();
    if (!fields || !outputs)
        return fail_memory(error);
    update_displays(notebook, json_object_get(fields, "displays"));
    size_t index;
    json_array_foreach(json_object_get(fields, "outputs"), index, output) {
        const json_t *id = json_array_get(json_object_get(fields, "display_ids"), index);
        if (prepare_output(output) && json_array_append(outputs, output) < 0)
            return fail_memory(error);
        if (json_is_string(id))
            remember_display(notebook, json_string_value(id), output);
    }
    add_remarks(outputs, fields);
    mend_member(fields, "execution_count");
    json_object_set(target, "outputs", outputs);
    json_object_set(target, "execution_count", json_object_get(fields, "execution_count"));
    /* These are the times of an earlier run. */
    json_object_del(json_object_get(target, "metadata"), "execution");
    json_object_del(json_object_get(target, "metadata"), "ExecuteTime");
    return CELLKEEP_OK;
}

cellkeep_status cellkeep_notebook_record(cellkeep_notebook *notebook, size_t cell,
                                         const cellkeep_result *result, cellkeep_error **error)
{
    json_auto_t *fields = result ? read_result(result) : json_object();
    TRY(set_outputs(notebook, cell, fields, error));
    notebook->has_run = true;
    return CELLKEEP_OK;
}

cellkeep_status cellkeep_notebook_record_step(cellkeep_notebook *notebook, size_t cell,
                                              const cellkeep_result *result, cellkeep_error **error)
{
    json_auto_t *fields = read_result(result);
    TRY(set_outputs(notebook, cell, fields, error));
    return notebook_tag_cell(notebook, cell, result, fields, error);
}

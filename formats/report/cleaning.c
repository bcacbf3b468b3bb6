#include "formats/report/report.h"

#include "formats/notebook/writing.h"
#include "formats/source.h"
#include "support/text.h"

/* It also keeps the statement before it from being shown as the cell's value. */
#define IN_PLACE_OF_FAILURE "pass  # The rest of this step failed, and changed nothing."
#define NOTE_START "[cellkeep: "

static const json_t *provenance_of(const json_t *facts, const char *key)
{
    return json_object_get(json_object_get(facts, "provenance"), key);
}

static bool has_status(const json_t *facts, const char *status)
{
    return text_equals(json_text_or(facts, "status", NULL), status);
}

/* That no variable was seen to change proves nothing, so the kernel must vouch for the code. */
static bool failed_without_effect(const cellkeep_notebook *notebook, const json_t *facts)
{
    if (!has_status(facts, "error") || json_array_size(json_object_get(facts, "changed_files")) ||
        json_array_size(json_object_get(facts, "deleted_files")) ||
        json_array_size(provenance_of(facts, "created")) ||
        !json_is_true(json_object_get(facts, "changed_files_complete")))
        return false;
    if (!notebook_is_in(notebook, json_text_or(facts, "language", "")) ||
        text_equals(json_text_or(facts, "state", NULL), "none"))
        return true;
    return json_integer_value(provenance_of(facts, "inert_from")) == 1 &&
           !json_array_size(json_object_get(facts, "changes"));
}

static void remove_errors(json_t *outputs)
{
    for (size_t i = json_array_size(outputs); i--;)
        if (json_object_get(json_array_get(outputs, i), "traceback"))
            json_array_remove(outputs, i);
}

/* Where only the statements before the failed one had an effect, the cell becomes those. */
static void cut_failure_off(json_t *cell, json_t *facts)
{
    json_int_t number = json_integer_value(provenance_of(facts, "inert_from"));
    if (number < 2 || !has_status(facts, "error"))
        return;
    AUTO_BUFFER code = BUFFER(GIB);
    json_join(&code, json_object_get(cell, "source"));
    const char *line = buffer_text(&code);
    while (--number && *line)
        line = source_next_line(line);
    if (!*line)
        return;
    buffer_resize(&code, (size_t)(line - code.data));
    if (!buffer_add(&code, IN_PLACE_OF_FAILURE) ||
        json_object_set_new(cell, "source", notebook_split_lines(code.data, code.size)) < 0)
        return;
    json_object_del(cell, REPLAYED_AS);
    json_object_del(json_object_get(cell, "metadata"), "tags");
    remove_errors(json_object_get(cell, "outputs"));
    json_object_update_new(facts, json_pack("{ss si}", "status", "ok", "exit_code", 0));
}

/* What it says of checkpoints and the like was for whoever ran the session. */
static void remove_note(json_t *cell, const json_t *facts)
{
    json_t *outputs = json_object_get(cell, "outputs");
    size_t last = json_array_size(outputs) - 1;
    const json_t *lines = json_object_get(json_array_get(outputs, last), "text");
    const char *first = json_string_value(json_array_get(lines, 0));
    if (has_status(facts, "ok") && json_is_true(json_object_get(facts, "outputs_complete")) &&
        json_is_text(json_object_get(facts, "note")) && first && text_starts(first, NOTE_START))
        json_array_remove(outputs, last);
}

static void tell_of_missing_outputs(json_t *cell, const json_t *facts)
{
    if (json_object_get(facts, "status") && !json_object_get(facts, "outputs_complete"))
        json_array_append_new(
            json_object_get(cell, "outputs"),
            json_pack("{ss ss s[s]}", "output_type", "stream", "name", "stderr", "text",
                      NOTE_START "The session's record had no room for this output.]\n"));
}

static void add_keys(json_t *object, const json_t *keys)
{
    for (size_t i = 0; i < json_array_size(keys); i++)
        json_object_set(object, json_string_value(json_array_get(keys, i)), json_true());
}

static void gather_inputs(struct report *report, const json_t *facts, json_t *inputs)
{
    size_t index;
    json_t *item;
    json_array_foreach(provenance_of(facts, "inputs"), index, item) {
        const char *path = json_text_or(item, "path", NULL);
        if (path && !json_object_get(inputs, path) && !json_object_get(report->written, path))
            json_object_set_new(inputs, path, json_deep_copy(item));
    }
    if (json_is_false(provenance_of(facts, "inputs_complete")))
        json_object_set(report->answer, "inputs_complete", json_false());
    add_keys(report->written, json_object_get(facts, "changed_files"));
    add_keys(report->written, provenance_of(facts, "created"));
}

static void keep_step(struct report *report, json_t *cell, json_t *facts, json_t *inputs)
{
    cut_failure_off(cell, facts);
    remove_note(cell, facts);
    tell_of_missing_outputs(cell, facts);
    gather_inputs(report, facts, inputs);
    json_object_set(report->facts, json_text_or(cell, "id", NULL), facts);
    json_t *step = json_object_get(facts, "index"), *metadata = json_object_get(cell, "metadata");
    if (!json_is_integer(step))
        return;
    json_array_append(json_object_get(report->answer, "steps"), step);
    if (!json_object_get(metadata, "cellkeep"))
        json_object_set_new(metadata, "cellkeep", json_object());
    json_object_set(json_object_get(metadata, "cellkeep"), "step", step);
}

static bool is_blank(const json_t *cell)
{
    AUTO_BUFFER source = BUFFER(GIB);
    json_join(&source, json_object_get(cell, "source"));
    return strspn(buffer_text(&source), " \t\r\n") == source.size;
}

/* As a fresh run would count them. */
static void renumber(json_t *cells)
{
    json_int_t count = 0;
    size_t index, place;
    json_t *cell, *output;
    json_array_foreach(cells, index, cell) {
        if (!json_object_get(cell, "outputs") || json_object_get(cell, SKIPPED_AS))
            continue;
        json_object_set_new(cell, "execution_count", json_integer(++count));
        json_array_foreach(json_object_get(cell, "outputs"), place, output)
            if (json_object_get(output, "execution_count"))
                json_object_set_new(output, "execution_count", json_integer(count));
    }
}

static json_t *values_by_key(json_t *object)
{
    AUTO_FREE const char **keys = json_sorted_keys(object);
    json_t *values = keys ? json_array() : NULL;
    for (size_t i = 0; keys && keys[i]; i++)
        json_array_append(values, json_object_get(object, keys[i]));
    return values;
}

cellkeep_status report_clean(struct report *report, cellkeep_error **error)
{
    cellkeep_notebook *notebook = report->notebook;
    report->answer = json_pack("{s[] si sb s{} s[] sb sn s[]}", "steps", "left_out", 0, "complete",
                               !notebook->lineage.has_gap, "packages", "inputs", "inputs_complete",
                               true, "verified", "differences");
    report->written = json_object();
    report->created = json_object();
    report->facts = json_object();
    json_auto_t *kept = json_array(), *inputs = json_object();
    if (!report->answer || !report->written || !report->created || !report->facts || !kept ||
        !inputs)
        return fail_memory(error);
    notebook_settle_path(notebook);
    json_int_t left_out = 0;
    size_t index;
    json_t *cell;
    json_array_foreach(notebook->cells, index, cell) {
        json_t *facts = json_object_get(cell, STEP_FACTS);
        bool is_on_path = json_object_get(facts, "is_on_path");
        add_keys(report->created, provenance_of(facts, "created"));
        /* A package is told of once, perhaps by a step that then failed. */
        if (is_on_path)
            json_object_update(json_object_get(report->answer, "packages"),
                               json_object_get(json_object_get(facts, "provenance"), "packages"));
        if (facts && (!is_on_path || failed_without_effect(notebook, facts))) {
            left_out += json_object_get(facts, "status") != NULL;
            if (json_object_get(json_array_get(notebook->cells, index - 1), IS_COMMENT))
                json_array_remove(kept, json_array_size(kept) - 1);
        } else if (!is_blank(cell) || json_object_get(cell, IS_COMMENT)) {
            if (facts)
                keep_step(report, cell, facts, inputs);
            if (json_array_append(kept, cell) < 0)
                return fail_memory(error);
        }
    }
    renumber(kept);
    if (json_array_clear(notebook->cells) < 0 || json_array_extend(notebook->cells, kept) < 0 ||
        json_object_set_new(report->answer, "left_out", json_integer(left_out)) < 0 ||
        json_object_set_new(report->answer, "inputs", values_by_key(inputs)) < 0)
        return fail_memory(error);
    return CELLKEEP_OK;
}

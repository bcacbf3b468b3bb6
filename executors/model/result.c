#include "executors/model/result.h"

#include "executors/model/variable_changes.h"
#include "support/error.h"
#include "support/json.h"
#include "support/text.h"

#include <stdio.h>

struct cellkeep_result {
    json_t *fields;
};

static const char *const outcomes[] = {"ok",        "error", "timeout",
                                       "cancelled", "died",  "unsupported"};
static const char *const states[] = {"none", "kept", "restored", "lost"};

const char *cellkeep_outcome_name(cellkeep_outcome outcome)
{
    return (size_t)outcome < COUNT(outcomes) ? outcomes[outcome] : "unknown";
}

const char *cellkeep_state_name(cellkeep_state state)
{
    return (size_t)state < COUNT(states) ? states[state] : "unknown";
}

json_t *result_fields_new(size_t index, const char *language)
{
    json_t *fields =
        json_pack("{sI ss ss si ss ss sb s[] s[] s[] s[] sb sn s[] sb si sn s[] sn sn sn s[] s{}}",
                  "index", (json_int_t)index, "language", language, "status", "ok", "exit_code", 0,
                  "state", "none", "output", "", "truncated", false, "files", "changed_files",
                  "deleted_files", "copy_problems", "changed_files_complete", true, "error",
                  "outputs", "outputs_complete", true, "duration_ms", 0, "note", "not_restored",
                  "unprotected", "execution_count", "code_file", "display_ids", "displays");
    json_object_set_new(fields, "earlier_output", json_null());
    json_object_set_new(fields, "provenance", json_null());
    json_object_set_new(fields, "tool_calls", json_array());
    json_object_set_new(fields, "tool_calls_omitted", json_integer(0));
    variable_changes_set_fields(fields, NULL);
    return fields;
}

json_t *result_milliseconds(int64_t duration)
{
    char digits[32];
    long long microseconds = duration / 1000;
    snprintf(digits, sizeof digits, "%lld.%03lld", microseconds / 1000, microseconds % 1000);
    return json_literal(digits);
}

cellkeep_result *result_new(json_t *fields)
{
    cellkeep_result *result = fields ? malloc(sizeof *result) : NULL;
    if (result)
        result->fields = fields;
    else
        json_decref(fields);
    return result;
}

void cellkeep_result_free(cellkeep_result *result)
{
    if (result)
        json_decref(result->fields);
    free(result);
}

static const json_t *field(const cellkeep_result *result, const char *name)
{
    return json_object_get(result->fields, name);
}

static int position(const char *name, const char *const *names, int count)
{
    while (count-- && !text_equals(name, names[count]))
        continue;
    return count;
}

size_t cellkeep_result_index(const cellkeep_result *result)
{
    return (size_t)json_integer_value(field(result, "index"));
}

size_t cellkeep_result_parent(const cellkeep_result *result)
{
    return (size_t)json_integer_value(field(result, "parent"));
}

const char *cellkeep_result_language(const cellkeep_result *result)
{
    return json_text_or(result->fields, "language", "");
}

cellkeep_outcome cellkeep_result_outcome(const cellkeep_result *result)
{
    int found = position(json_string_value(field(result, "status")), outcomes, COUNT(outcomes));
    return found < 0 ? CELLKEEP_OUTCOME_ERROR : (cellkeep_outcome)found;
}

int cellkeep_result_exit_code(const cellkeep_result *result)
{
    return (int)json_integer_value(field(result, "exit_code"));
}

cellkeep_state cellkeep_result_state(const cellkeep_result *result)
{
    int found = position(json_string_value(field(result, "state")), states, COUNT(states));
    return found < 0 ? CELLKEEP_STATE_LOST : (cellkeep_state)found;
}

const char *cellkeep_result_output(const cellkeep_result *result, size_t *size)
{
    if (size)
        *size = json_string_length(field(result, "output"));
    return json_text_or(result->fields, "output", "");
}

bool cellkeep_result_exited(const cellkeep_result *result)
{
    return json_is_true(field(result, "exited"));
}

bool cellkeep_result_truncated(const cellkeep_result *result)
{
    return json_is_true(field(result, "truncated"));
}

double cellkeep_result_duration_ms(const cellkeep_result *result)
{
    double duration;
    json_to_number(field(result, "duration_ms"), &duration);
    return duration;
}

const char *cellkeep_result_error_name(const cellkeep_result *result)
{
    return json_text_or(field(result, "error"), "name", NULL);
}

const char *cellkeep_result_error_value(const cellkeep_result *result)
{
    return json_text_or(field(result, "error"), "value", NULL);
}

const char *cellkeep_result_file(const cellkeep_result *result, size_t index)
{
    return json_string_value(json_array_get(field(result, "files"), index));
}

const char *cellkeep_result_changed_file(const cellkeep_result *result, size_t index)
{
    return json_string_value(json_array_get(field(result, "changed_files"), index));
}

const char *cellkeep_result_deleted_file(const cellkeep_result *result, size_t index)
{
    return json_string_value(json_array_get(field(result, "deleted_files"), index));
}

bool cellkeep_result_changed_files_complete(const cellkeep_result *result)
{
    return json_is_true(field(result, "changed_files_complete"));
}

char *cellkeep_result_changes(const cellkeep_result *result)
{
    const json_t *changes = field(result, "changes");
    return json_is_array(changes) ? json_to_text(changes) : strdup("[]");
}

const char *cellkeep_result_changes_summary(const cellkeep_result *result)
{
    return json_text_or(result->fields, "changes_summary", NULL);
}

const char *cellkeep_result_code_file(const cellkeep_result *result)
{
    return json_text_or(result->fields, "code_file", NULL);
}

const char *cellkeep_result_unprotected(const cellkeep_result *result)
{
    return json_text_or(result->fields, "unprotected", NULL);
}

char *cellkeep_result_to_json(const cellkeep_result *result)
{
    return json_to_text(result->fields);
}

cellkeep_result *cellkeep_result_from_json(const char *json, size_t size, cellkeep_error **error)
{
    json_auto_t *fields = json_read(json, size, NULL);
    if (!json_text_or(fields, "status", NULL) || !json_text_or(fields, "state", NULL) ||
        !json_text_or(fields, "output", NULL) || !json_is_array(json_object_get(fields, "outputs")))
        return fail(error, CELLKEEP_INVALID, "the text is not a result in JSON"), NULL;
    cellkeep_result *result = result_new(TAKE(fields));
    if (!result)
        fail_memory(error);
    return result;
}

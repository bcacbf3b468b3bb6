#include "executors/tools/tool_log.h"

#include "executors/model/result.h"
#include "support/text.h"

#define MAX_ENTRIES 100
#define MAX_SHOWN_ARGUMENTS 200
#define MAX_NAMED 8

static void add_to_tally(struct tool_log *log, const char *name, int change)
{
    json_int_t count = json_integer_value(json_object_get(log->tally, name)) + change;
    if (count)
        json_object_set_new(log->tally, name, json_integer(count));
    else
        json_object_del(log->tally, name);
}

size_t tool_log_begin(struct tool_log *log, const char *name, const char *arguments)
{
    if (!log->count) {
        log->entries = json_array();
        log->tally = json_object();
    }
    add_to_tally(log, name, 1);
    if (log->count < MAX_ENTRIES) {
        AUTO_BUFFER shown = BUFFER(KIB);
        size_t size = text_whole_size(arguments, strnlen(arguments, MAX_SHOWN_ARGUMENTS));
        text_append_valid(&shown, arguments, size);
        buffer_add(&shown, arguments[size] ? "..." : "");
        json_array_append_new(log->entries,
                              json_pack("{ss ss}", "name", name, "arguments", buffer_text(&shown)));
    }
    return log->count++;
}

void tool_log_end(struct tool_log *log, size_t number, const char *name, enum tool_outcome outcome,
                  int64_t duration)
{
    static const char *const statuses[] = {"ok", "error", "refused", "unanswered"};
    if (outcome == TOOL_REFUSED)
        add_to_tally(log, name, -1);
    json_t *entry = json_array_get(log->entries, number);
    if (!entry)
        return;
    json_object_set_new(entry, "status", json_string(statuses[outcome]));
    json_object_set_new(entry, "duration_ms", result_milliseconds(duration));
}

void tool_log_tell(const struct tool_log *log, struct buffer *note)
{
    size_t named = 0;
    const char *name;
    json_t *count;
    json_object_foreach(log->tally, name, count) {
        if (named == MAX_NAMED) {
            buffer_printf(note, " and %zu more", json_object_size(log->tally) - named);
            break;
        }
        buffer_printf(note, "%s%s", named++ ? ", " : " Its calls to tools are not undone: ", name);
        if (json_integer_value(count) > 1)
            buffer_printf(note, " (%lld times)", (long long)json_integer_value(count));
    }
    if (named)
        buffer_add(note, ".");
}

void tool_log_take(struct tool_log *log, json_t *result)
{
    if (!log->count)
        return;
    json_object_set(result, "tool_calls", log->entries);
    json_object_set_new(result, "tool_calls_omitted",
                        json_integer((json_int_t)(log->count - json_array_size(log->entries))));
    tool_log_clear(log);
}

void tool_log_clear(struct tool_log *log)
{
    json_decref(log->entries);
    json_decref(log->tally);
    *log = (struct tool_log){0};
}

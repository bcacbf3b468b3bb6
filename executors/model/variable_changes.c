#include "executors/model/variable_changes.h"

#include "support/json.h"
#include "support/text.h"

#define MAX_CHANGES 100
#define MAX_ENTRY (32 * KIB)
#define MAX_ALL_ENTRIES (256 * KIB)
#define MAX_WORDS 512
/* A summary ends with the change that takes it past either of these. */
#define SUMMARY_CHANGES 6
#define SUMMARY_SIZE 160

static bool is_line(const json_t *text)
{
    size_t size = json_string_length(text);
    for (size_t i = 0; i < size; i++)
        if ((unsigned char)json_string_value(text)[i] < ' ')
            return false;
    return json_is_text(text) && size <= MAX_WORDS;
}

/* A column's name may hold a newline. */
static json_t *as_line(const char *text)
{
    AUTO_FREE char *line = strndup(text, text_whole_size(text, strnlen(text, MAX_WORDS)));
    for (char *byte = line; byte && *byte; byte++)
        if ((unsigned char)*byte < ' ')
            *byte = ' ';
    return json_string(line);
}

static json_t *object_or_null(const json_t *entry, const char *key)
{
    json_t *value = json_object_get(entry, key);
    return json_is_object(value) ? value : json_null();
}

/* NULL if it is not an entry, or there is no `room` left for it. */
static json_t *checked_entry(const json_t *entry, size_t *room)
{
    json_t *name = json_object_get(entry, "name");
    const char *change = json_text_or(entry, "change", "");
    bool is_known = text_equals(change, "added") || text_equals(change, "removed") ||
                    text_equals(change, "changed");
    AUTO_BUFFER text = BUFFER(*room < MAX_ENTRY ? *room : MAX_ENTRY);
    if (!is_known || !is_line(name) || !json_write(&text, entry, JSON_COMPACT) || text.failed)
        return NULL;
    *room -= text.size;
    return json_pack("{sO ss sO sO so}", "name", name, "change", change, "before",
                     object_or_null(entry, "before"), "after", object_or_null(entry, "after"),
                     "summary", as_line(json_text_or(entry, "summary", "")));
}

/* Whoever wrote the block knows of these. */
static bool is_import_or_definition(const json_t *entry)
{
    return text_equals(json_text_or(entry, "change", ""), "added") &&
           text_among(json_text_or(json_object_get(entry, "after"), "type", ""),
                      "module function builtin_function_or_method type ABCMeta");
}

static json_t *summarize(const json_t *changes, json_int_t omitted)
{
    AUTO_BUFFER text = BUFFER(4 * KIB);
    size_t index, told = 0;
    const json_t *entry;
    json_array_foreach(changes, index, entry) {
        if (is_import_or_definition(entry))
            continue;
        if (told < SUMMARY_CHANGES && text.size < SUMMARY_SIZE)
            buffer_printf(&text, "%s%s", told++ ? "; " : "", json_text_or(entry, "summary", ""));
        else
            omitted++;
    }
    if (omitted)
        buffer_printf(&text, told ? "; %lld more" : "%lld variables", (long long)omitted);
    return text.size ? json_string(text.data) : json_null();
}

void variable_changes_set_fields(json_t *fields, const json_t *account)
{
    const json_t *count = json_object_get(account, "changes_omitted");
    json_int_t omitted = json_integer_value(count);
    if (omitted < 0 || omitted > INT32_MAX)
        omitted = 0;
    json_t *changes = json_array(), *entry;
    size_t index, room = MAX_ALL_ENTRIES;
    json_array_foreach(json_object_get(account, "changes"), index, entry)
        if (index >= MAX_CHANGES || json_array_append_new(changes, checked_entry(entry, &room)))
            omitted++;
    json_t *summary = summarize(changes, omitted);
    json_object_set_new(fields, "changes", changes);
    json_object_set_new(fields, "changes_omitted",
                        json_is_integer(count) ? json_integer(omitted) : json_null());
    json_object_set_new(fields, "changes_summary", summary);
}

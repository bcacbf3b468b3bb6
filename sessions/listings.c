#include "sessions/listings.h"

#include "support/json.h"
#include "support/text.h"

#include <unictype.h>
#include <unistr.h>

#define MAX_COLUMNS 6

static void add_value(struct buffer *out, const json_t *value)
{
    if (json_is_string(value))
        buffer_add(out, json_string_value(value));
    else if (value && !json_is_null(value))
        json_write(out, value, 0);
}

void listing_table(struct buffer *out, const json_t *rows, const char *const *keys)
{
    size_t widths[MAX_COLUMNS] = {0};
    for (int writing = 0; writing < 2; writing++)
        for (size_t row = 0; row <= json_array_size(rows); row++) {
            size_t gap = 0;
            for (size_t column = 0; keys[column]; column++) {
                AUTO_BUFFER cell = BUFFER(MIB);
                if (row)
                    add_value(&cell, json_object_get(json_array_get(rows, row - 1), keys[column]));
                else
                    buffer_add(&cell, keys[column]);
                size_t width = text_count_characters(buffer_text(&cell), cell.size);
                widths[column] = width > widths[column] ? width : widths[column];
                if (writing && width) {
                    buffer_printf(out, "%*s%s", (int)gap, "", cell.data);
                    gap = 0;
                }
                gap += widths[column] - width + 2;
            }
            buffer_add(out, writing ? "\n" : "");
        }
}

void listing_sessions(struct buffer *out, const json_t *sessions)
{
    if (json_array_size(sessions))
        listing_table(out, sessions,
                      (const char *[]){"name", "status", "language", "blocks", "idle_seconds",
                                       "work_dir", NULL});
    for (size_t i = 0; i < json_array_size(sessions); i++) {
        const json_t *session = json_array_get(sessions, i);
        const json_t *kept = json_object_get(session, "kept_saves");
        const char *name = json_text_or(session, "name", "");
        const char *failure = json_text_or(session, "save_failure", NULL);
        if (failure)
            buffer_printf(out, "%s could not be saved: %s\n", name, failure);
        for (size_t j = 0; j < json_array_size(kept); j++) {
            buffer_printf(out, "%s has an earlier save: ", name);
            add_value(out, json_array_get(kept, j));
            buffer_add(out, "\n");
        }
    }
}

static json_t *describe_content(const json_t *variable)
{
    AUTO_BUFFER text = BUFFER(MIB);
    const json_t *columns = json_object_get(variable, "columns");
    for (size_t i = 0; i < json_array_size(columns); i++) {
        buffer_add(&text, i ? ", " : "");
        add_value(&text, json_object_get(json_array_get(columns, i), "name"));
        buffer_printf(&text, ": %s", json_text_or(json_array_get(columns, i), "dtype", "?"));
    }
    json_int_t omitted = json_integer_value(json_object_get(variable, "columns_omitted"));
    if (omitted)
        buffer_printf(&text, ", and %lld more", omitted);
    const json_t *keys = json_object_get(variable, "keys");
    for (size_t i = 0; i < json_array_size(keys); i++) {
        buffer_add(&text, i ? ", " : "keys ");
        add_value(&text, json_array_get(keys, i));
    }
    if (keys &&
        json_integer_value(json_object_get(variable, "length")) > (json_int_t)json_array_size(keys))
        buffer_add(&text, ", ...");
    if (!text.size)
        add_value(&text, json_object_get(variable, "value"));
    if (!text.size)
        add_value(&text, json_object_get(variable, "dtype"));
    return json_from_bytes(buffer_text(&text), text.size);
}

/* As in an import statement. */
static void add_module(struct buffer *modules, const json_t *variable)
{
    const char *name = json_text_or(variable, "name", "");
    const char *module = json_text_or(variable, "value", name);
    buffer_printf(modules, "%s%s", modules->size ? ", " : "", module);
    if (!text_equals(module, name))
        buffer_printf(modules, " as %s", name);
}

void listing_variables(struct buffer *out, const json_t *answer)
{
    json_auto_t *rows = json_array();
    AUTO_BUFFER modules = BUFFER(MIB);
    json_t *variable;
    size_t index;
    json_array_foreach(json_object_get(answer, "variables"), index, variable) {
        if (text_equals(json_text_or(variable, "type", NULL), "module")) {
            add_module(&modules, variable);
            continue;
        }
        json_t *row = json_copy(variable);
        json_object_set_new(row, "content", describe_content(row));
        if (!json_object_get(row, "shape"))
            json_object_set(row, "shape", json_object_get(row, "length"));
        json_array_append_new(rows, row);
    }
    if (json_array_size(rows))
        listing_table(out, rows,
                      (const char *[]){"name", "type", "shape", "size_bytes", "content", NULL});
    else
        buffer_add(out, "There are no variables.\n");
    json_int_t omitted = json_integer_value(json_object_get(answer, "omitted"));
    if (omitted)
        buffer_printf(out, "... and %lld more\n", omitted);
    if (modules.size)
        buffer_printf(out, "Modules: %s\n", modules.data);
}

void listing_checkpoints(struct buffer *out, const json_t *answer)
{
    const json_t *rows = json_object_get(answer, "checkpoints");
    if (json_array_size(rows))
        listing_table(out, rows, (const char *[]){"label", "execution_count", "created", NULL});
    else
        buffer_add(out, "There are no named checkpoints.\n");
}

void listing_not_restored(struct buffer *out, const json_t *answer)
{
    const json_t *things = json_object_get(answer, "not_restored");
    const char *note = json_text_or(answer, "note", NULL);
    if (note) {
        listing_add_name(out, note);
        buffer_add(out, "\n");
    }
    for (size_t i = 0; i < json_array_size(things); i++) {
        buffer_add(out, "Not restored: ");
        add_value(out, json_array_get(things, i));
        buffer_add(out, "\n");
    }
}

void listing_add_name(struct buffer *out, const char *name)
{
    for (size_t left = strlen(name), size; left; name += size, left -= size) {
        ucs4_t character;
        size = (size_t)u8_mbtouc(&character, (const uint8_t *)name, left);
        if (uc_is_cntrl(character))
            buffer_add(out, REPLACEMENT_CHARACTER);
        else
            text_append_valid(out, name, size);
    }
}

void listing_file(struct buffer *out, const json_t *file)
{
    const char *type = json_text_or(file, "type", "");
    if (text_equals(type, "file"))
        buffer_printf(out, "%10lld  ", json_integer_value(json_object_get(file, "size")));
    else
        buffer_printf(out, "%10s  ", type);
    listing_add_name(out, json_text_or(file, "path", ""));
    buffer_add(out, "\n");
}

void listing_files(struct buffer *out, const json_t *answer)
{
    const json_t *files = json_object_get(answer, "files");
    for (size_t i = 0; i < json_array_size(files); i++)
        listing_file(out, json_array_get(files, i));
    if (!json_array_size(files))
        buffer_add(out, "There are no files.\n");
}

/* Parameters, written as literals so that no value can become code. */
#include "formats/notebook/notebook.h"

#include "support/text.h"

#include <unictype.h>
#include <unistr.h>

#define INJECTED_TAG "injected-parameters"

static const struct dialect {
    const char *language;
    const char *yes, *no, *nothing;
    const char *list[2], *map[2], *pair;
    /* What needs a backslash in a string, and what a name may hold beside letters and digits. */
    const char *special, *in_names;
} dialects[] = {
    {"python", "True", "False", "None", {"[", "]"}, {"{", "}"}, ": ", "\"\\", "_"},
    {"r", "TRUE", "FALSE", "NULL", {"list(", ")"}, {"list(", ")"}, " = ", "\"\\", "_."},
    {"julia", "true", "false", "nothing", {"[", "]"}, {"Dict(", ")"}, " => ", "\"\\$", "_"},
};

static void write_string(struct buffer *out, const struct dialect *dialect, const char *text,
                         size_t size)
{
    buffer_add(out, "\"");
    for (size_t at = 0, length; at < size; at += length) {
        ucs4_t character;
        length = (size_t)u8_mbtouc(&character, (const uint8_t *)text + at, size - at);
        /* Besides control characters, these end a line for IPython. */
        if (uc_is_cntrl(character) || character == 0x2028 || character == 0x2029) {
            buffer_printf(out, "\\u%04x", character);
            continue;
        }
        if (strchr(dialect->special, text[at]))
            buffer_add(out, "\\");
        buffer_append(out, text + at, length);
    }
    buffer_add(out, "\"");
}

/* False for NaN and the infinities, which are not JSON. json_read bounds the depth. */
static bool write_literal(struct buffer *out, const struct dialect *dialect, json_t *value)
{
    bool valid = true;
    size_t index = 0;
    json_t *item;
    const char *key;
    if (json_is_array(value)) {
        buffer_add(out, dialect->list[0]);
        json_array_foreach(value, index, item) {
            buffer_add(out, index ? ", " : "");
            valid &= write_literal(out, dialect, item);
        }
        buffer_add(out, dialect->list[1]);
    } else if (json_is_object(value)) {
        buffer_add(out, dialect->map[0]);
        json_object_foreach(value, key, item) {
            buffer_add(out, index++ ? ", " : "");
            write_string(out, dialect, key, strlen(key));
            buffer_add(out, dialect->pair);
            valid &= write_literal(out, dialect, item);
        }
        buffer_add(out, dialect->map[1]);
    } else if (json_is_null(value)) {
        buffer_add(out, dialect->nothing);
    } else if (json_is_boolean(value)) {
        buffer_add(out, json_is_true(value) ? dialect->yes : dialect->no);
    } else if (json_is_text(value)) {
        write_string(out, dialect, json_string_value(value), json_string_length(value));
    } else {
        AUTO_FREE char *digits = json_to_text(value);
        valid = digits && !text_equals(digits, "null") && buffer_add(out, digits);
    }
    return valid;
}

static bool is_name(const struct dialect *dialect, const char *name)
{
    const uint8_t *at = (const uint8_t *)name;
    if (!*name || (*name >= '0' && *name <= '9') || text_find_invalid(name, strlen(name)))
        return false;
    for (ucs4_t character; (at = u8_next(&character, at));)
        if (!uc_is_alnum(character) &&
            !(character < 0x80 && strchr(dialect->in_names, (int)character)))
            return false;
    return true;
}

static size_t find_tag(const cellkeep_notebook *notebook, const char *tag)
{
    size_t cell = 0;
    while (cell < cellkeep_notebook_count(notebook) &&
           !cellkeep_notebook_has_tag(notebook, cell, tag))
        cell++;
    return cell;
}

static cellkeep_status inject(cellkeep_notebook *notebook, cellkeep_error **error)
{
    AUTO_BUFFER source = BUFFER(GIB);
    const char *name;
    json_t *literal;
    buffer_add(&source, "# Parameters");
    json_object_foreach(notebook->parameters, name, literal)
        buffer_printf(&source, "\n%s = %s", name, json_string_value(literal));
    if (source.failed)
        return fail_memory(error);
    json_t *cell = notebook_make_cell(notebook, "code", source.data, source.size);
    json_object_set_new(cell, "metadata", json_pack("{s[s]}", "tags", INJECTED_TAG));

    size_t count = cellkeep_notebook_count(notebook);
    size_t earlier = find_tag(notebook, INJECTED_TAG), defaults = find_tag(notebook, "parameters");
    int failed = earlier < count ? json_array_set_new(notebook->cells, earlier, cell)
                                 : json_array_insert_new(notebook->cells,
                                                         defaults < count ? defaults + 1 : 0, cell);
    return failed ? fail_memory(error) : CELLKEEP_OK;
}

cellkeep_status cellkeep_notebook_set_parameter(cellkeep_notebook *notebook, const char *name,
                                                const char *json, cellkeep_error **error)
{
    const struct dialect *dialect = dialects;
    while (!notebook_is_in(notebook, dialect->language))
        if (++dialect == dialects + COUNT(dialects))
            return fail(error, CELLKEEP_UNSUPPORTED,
                        "parameters can be written in Python, R and Julia, but not in %s",
                        cellkeep_notebook_language(notebook));
    if (!is_name(dialect, name))
        return fail(error, CELLKEEP_INVALID, "the parameter '%s' is not a variable's name", name);
    json_auto_t *value =
        text_find_invalid(json, strlen(json)) ? NULL : json_read(json, strlen(json), NULL);
    AUTO_BUFFER literal = BUFFER(CELLKEEP_MAX_CODE_SIZE);
    if (!value || !write_literal(&literal, dialect, value) || literal.failed)
        return fail(error, CELLKEEP_INVALID, "the value of the parameter %s is %s", name,
                    literal.failed ? "too large" : "not JSON");
    notebook_update_papermill_parameter(notebook, name, value);
    if (json_object_set_new(notebook->parameters, name, json_string(literal.data)) < 0)
        return fail_memory(error);
    return inject(notebook, error);
}

/* Notebooks as editors and scripts really write them. */
#include "formats/notebook/notebook.h"

#include "formats/source.h"
#include "support/handles.h"
#include "support/text.h"

static void set_default(json_t *object, const char *key, json_t *fallback)
{
    const json_t *value = json_object_get(object, key);
    if (!value || json_is_null(value))
        json_object_set_new(object, key, fallback);
    else
        json_decref(fallback);
}

/* The schema allows no other members, but any metadata; so that is where they are kept. */
static void move_strays(json_t *object, const char *allowed)
{
    json_t *metadata = json_object_get(object, "metadata"), *value;
    const char *key;
    void *next;
    json_object_foreach_safe(object, next, key, value) {
        if (text_among(key, allowed))
            continue;
        bool is_empty = json_is_null(value) || (json_is_array(value) && !json_array_size(value));
        if (!is_empty && !json_object_get(metadata, key))
            json_object_set(metadata, key, value);
        json_object_del(object, key);
    }
}

static void mend_cell_metadata(json_t *metadata)
{
    json_object_del(metadata, "trusted");
    json_t *tags = json_object_get(metadata, "tags"), *tag;
    if (json_is_null(tags))
        json_object_del(metadata, "tags");
    if (!json_is_array(tags) || !notebook_is_text(tags))
        return;
    json_auto_t *unique = json_object();
    size_t index;
    json_array_foreach(tags, index, tag)
        json_object_set(unique, json_string_value(tag), tag);
    const char *name;
    json_array_clear(tags);
    json_object_foreach(unique, name, tag)
        json_array_append(tags, tag);
}

/* Returns what is wrong with the cell, or NULL. `is_newer` allows types that we do not know. */
static const char *mend_cell(json_t *cell, bool is_newer)
{
    const char *type = json_text_or(cell, "cell_type", NULL);
    if (!type)
        return "has no cell_type";
    if (!text_among(type, "code markdown raw"))
        return is_newer ? NULL : "has a cell_type other than code, markdown and raw";
    set_default(cell, "metadata", json_object());
    if (!json_is_object(json_object_get(cell, "metadata")))
        return "has metadata that is not an object";
    if (!notebook_is_text(json_object_get(cell, "source")))
        return "has no source as a string or a list of strings";
    mend_cell_metadata(json_object_get(cell, "metadata"));
    bool is_code = text_equals(type, "code");
    if (!is_newer)
        move_strays(cell, is_code ? "id cell_type metadata source outputs execution_count"
                                  : "id cell_type metadata source attachments");
    if (json_is_null(json_object_get(cell, "attachments")))
        json_object_del(cell, "attachments");
    if (!is_code)
        return NULL;

    if (!json_is_integer(json_object_get(cell, "execution_count")))
        json_object_set_new(cell, "execution_count", json_null());
    set_default(cell, "outputs", json_array());
    json_t *outputs = json_object_get(cell, "outputs");
    for (size_t i = 0; !is_newer && i < json_array_size(outputs); i++)
        if (!notebook_mend_output(json_array_get(outputs, i)))
            return "has an output with no known output_type";
    return json_is_array(outputs) ? NULL : "has outputs that are not a list";
}

static void mend_metadata(json_t *metadata)
{
    json_object_del(metadata, "signature");
    json_object_del(metadata, "orig_nbformat");
    json_object_del(metadata, "orig_nbformat_minor");
    json_t *spec = json_object_get(metadata, "kernelspec");
    if (json_is_object(spec)) {
        set_default(spec, "name", json_string(""));
        set_default(spec, "display_name", json_incref(json_object_get(spec, "name")));
    } else {
        json_object_del(metadata, "kernelspec");
    }
    if (!json_text_or(json_object_get(metadata, "language_info"), "name", NULL))
        json_object_del(metadata, "language_info");
}

static cellkeep_status mend_root(json_t *root, cellkeep_error **error)
{
    double major;
    bool has_version = json_to_number(json_object_get(root, "nbformat"), &major);
    if (has_version && major != 4)
        return fail(error, CELLKEEP_INVALID, "its \"nbformat\" is %g, and only version 4 is read%s",
                    major, major < 4 ? "; convert it with 'jupyter nbconvert --to notebook'" : "");
    json_t *cells = json_object_get(root, "cells"), *cell;
    if (!json_is_array(cells))
        return fail(error, CELLKEEP_INVALID, "it is not a notebook: it has no list of \"cells\"");
    set_default(root, "metadata", json_object());
    if (!json_is_object(json_object_get(root, "metadata")))
        return fail(error, CELLKEEP_INVALID, "its \"metadata\" is not an object");
    move_strays(root, "cells metadata nbformat nbformat_minor");
    mend_metadata(json_object_get(root, "metadata"));

    json_int_t minor = json_integer_value(json_object_get(root, "nbformat_minor"));
    minor = minor < 0 ? 0 : minor;
    size_t index;
    json_array_foreach(cells, index, cell) {
        const char *fault = mend_cell(cell, minor > MINOR_WITH_IDS);
        if (fault)
            return fail(error, CELLKEEP_INVALID, "cell %zu %s", index + 1, fault);
        if (minor < MINOR_WITH_IDS && json_object_get(cell, "id"))
            minor = MINOR_WITH_IDS;
    }
    return json_object_update_new(root,
                                  json_pack("{si sI}", "nbformat", 4, "nbformat_minor", minor))
               ? fail_memory(error)
               : CELLKEEP_OK;
}

static json_t *read_json(const char *text, size_t size, cellkeep_error **error)
{
    /* A file that is cut in the middle of a character is cut short, not badly encoded. */
    size = size ? text_whole_size(text, size) : 0;
    if (source_check(&text, &size, error))
        return NULL;
    json_error_t problem;
    json_t *root = json_read(text, size, &problem);
    if (root)
        return root;
    if (json_error_code(&problem) == json_error_premature_end_of_input || !size)
        fail(error, CELLKEEP_INVALID, "the notebook is cut short: it ends on line %zu, at byte %zu",
             1 + source_count_newlines(text, size), size);
    else
        fail(error, CELLKEEP_INVALID, "the notebook is not JSON on line %d, near column %d: %s",
             problem.line, problem.column, problem.text);
    return NULL;
}

cellkeep_notebook *cellkeep_notebook_parse(const char *text, size_t size, cellkeep_error **error)
{
    json_auto_t *root = read_json(text, size, error);
    if (!root || mend_root(root, error))
        return NULL;
    cellkeep_notebook *notebook = notebook_wrap(TAKE(root));
    if (!notebook)
        return fail_memory(error), NULL;
    for (size_t i = 0; i < cellkeep_notebook_count(notebook); i++)
        notebook_claim_id(notebook, json_array_get(notebook->cells, i));
    return notebook;
}

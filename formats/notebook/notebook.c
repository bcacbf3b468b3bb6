#include "formats/notebook/notebook.h"

#include "executors/model/block.h"
#include "formats/notebook/writing.h"
#include "formats/source.h"
#include "support/handles.h"
#include "support/text.h"

#define MAX_VALUE_IN_CODE (64 * KIB)
#define VALUE_TAG "$cellkeep"
#define MAX_ID_SIZE 64
#define ID_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

cellkeep_notebook *notebook_wrap(json_t *root)
{
    AUTO(cellkeep_notebook) *notebook = root ? malloc(sizeof *notebook) : NULL;
    if (!notebook)
        return json_decref(root), NULL;
    *notebook = (cellkeep_notebook){
        .root = root,
        .cells = json_object_get(root, "cells"),
        .metadata = json_object_get(root, "metadata"),
        .ids = json_object(),
        .displays = json_object(),
        .parameters = json_object(),
        .secrets = json_object(),
        .lineage = {.nodes = BUFFER(GIB), .checkpoints = json_object(), .steps = json_object()}};
    bool is_whole = notebook->ids && notebook->displays && notebook->parameters &&
                    notebook->secrets && notebook->lineage.checkpoints && notebook->lineage.steps;
    return is_whole ? TAKE(notebook) : NULL;
}

cellkeep_notebook *cellkeep_notebook_new(void)
{
    return notebook_wrap(json_pack("{s[] s{} si si}", "cells", "metadata", "nbformat", 4,
                                   "nbformat_minor", MINOR_WITH_IDS));
}

void cellkeep_notebook_free(cellkeep_notebook *notebook)
{
    if (!notebook)
        return;
    json_decref(notebook->root);
    json_decref(notebook->ids);
    json_decref(notebook->displays);
    json_decref(notebook->parameters);
    json_decref(notebook->secrets);
    buffer_free(&notebook->lineage.nodes);
    json_decref(notebook->lineage.checkpoints);
    json_decref(notebook->lineage.steps);
    free(notebook);
}

static const char *declared(const cellkeep_notebook *notebook, const char *group, const char *key)
{
    const char *text = json_text_or(json_object_get(notebook->metadata, group), key, "");
    return *text ? text : NULL;
}

const char *cellkeep_notebook_kernel(const cellkeep_notebook *notebook)
{
    return declared(notebook, "kernelspec", "name");
}

const char *cellkeep_notebook_language(const cellkeep_notebook *notebook)
{
    const char *language = declared(notebook, "kernelspec", "language");
    return language ? language : declared(notebook, "language_info", "name");
}

bool notebook_is_in(const cellkeep_notebook *notebook, const char *language)
{
    char own[LANGUAGE_SIZE];
    language_from_tag(own, cellkeep_notebook_language(notebook));
    return text_equals(*own ? own : "python", language);
}

size_t cellkeep_notebook_count(const cellkeep_notebook *notebook)
{
    return json_array_size(notebook->cells);
}

static const json_t *cell_metadata(const cellkeep_notebook *notebook, size_t cell, const char *key)
{
    return json_object_get(json_object_get(json_array_get(notebook->cells, cell), "metadata"), key);
}

bool cellkeep_notebook_has_tag(const cellkeep_notebook *notebook, size_t cell, const char *tag)
{
    const json_t *tags = cell_metadata(notebook, cell, "tags");
    for (size_t i = 0; i < json_array_size(tags); i++)
        if (text_equals(json_string_value(json_array_get(tags, i)), tag))
            return true;
    return false;
}

json_t *notebook_code_cell(const cellkeep_notebook *notebook, size_t index, cellkeep_error **error)
{
    json_t *cell = json_array_get(notebook->cells, index);
    if (text_equals(json_text_or(cell, "cell_type", NULL), "code"))
        return cell;
    return fail(error, CELLKEEP_INVALID, "the notebook has no code cell at index %zu", index), NULL;
}

bool cellkeep_notebook_is_runnable(const cellkeep_notebook *notebook, size_t cell)
{
    AUTO_BUFFER source = BUFFER(GIB);
    json_join(&source, json_object_get(notebook_code_cell(notebook, cell, NULL), "source"));
    return strspn(buffer_text(&source), " \t\r\n") < source.size &&
           !cellkeep_notebook_has_tag(notebook, cell, "skip-execution");
}

cellkeep_block *cellkeep_notebook_make_block(const cellkeep_notebook *notebook, size_t cell,
                                             cellkeep_error **error)
{
    const json_t *found = notebook_code_cell(notebook, cell, error);
    if (!found)
        return NULL;
    AUTO_BUFFER source = BUFFER(GIB);
    AUTO_BUFFER code = BUFFER(GIB);
    json_join(&source, json_object_get(found, "source"));
    source_unify_lines(&code, buffer_text(&source), source.size);
    if (source.failed || code.failed)
        return fail_memory(error), NULL;
    return cellkeep_block_new(
        json_text_or(cell_metadata(notebook, cell, "cellkeep"), "language", NULL),
        buffer_text(&code), code.size, error);
}

cellkeep_status cellkeep_notebook_set_kernel(cellkeep_notebook *notebook, const char *description,
                                             cellkeep_error **error)
{
    json_auto_t *facts = description ? json_read(description, strlen(description), NULL) : NULL;
    if (!json_is_object(facts))
        return fail(error, CELLKEEP_INVALID, "the text is not an executor's description");
    json_t *spec = json_object_get(facts, "kernelspec");
    const char *name = json_text_or(spec, "name", NULL);
    if (name && json_text_or(spec, "display_name", NULL) &&
        !text_equals(name, cellkeep_notebook_kernel(notebook)))
        json_object_set(notebook->metadata, "kernelspec", spec);

    /* It comes from the kernel, and must not make the notebook invalid. */
    json_t *info = json_object_get(facts, "language_info"), *value;
    const char *key;
    void *next;
    json_object_foreach_safe(info, next, key, value)
        if (text_among(key, "name codemirror_mode file_extension mimetype pygments_lexer") &&
            !json_is_text(value) && !(json_is_object(value) && text_equals(key, "codemirror_mode")))
            json_object_del(info, key);
    if (json_object_get(info, "name"))
        json_object_set(notebook->metadata, "language_info", info);
    return CELLKEEP_OK;
}

void notebook_claim_id(cellkeep_notebook *notebook, json_t *cell)
{
    if (json_integer_value(json_object_get(notebook->root, "nbformat_minor")) < MINOR_WITH_IDS) {
        json_object_del(cell, "id");
        return;
    }
    char made[9];
    const char *id = json_text_or(cell, "id", "");
    size_t size = json_string_length(json_object_get(cell, "id"));
    if (!size || size > MAX_ID_SIZE || strspn(id, ID_CHARACTERS) < size)
        id = NULL;
    for (; !id || json_object_get(notebook->ids, id); id = made)
        text_random(made, sizeof made);
    json_object_set_new(notebook->ids, id, json_true());
    if (id == made)
        json_object_set_new(cell, "id", json_string(made));
}

json_t *notebook_make_cell(cellkeep_notebook *notebook, const char *type, const char *source,
                           size_t size)
{
    json_t *cell = json_pack("{ss s{} so}", "cell_type", type, "metadata", "source",
                             notebook_split_lines(source, size));
    if (text_equals(type, "code"))
        json_object_update_new(cell, json_pack("{s[] sn}", "outputs", "execution_count"));
    notebook_claim_id(notebook, cell);
    return cell;
}

static cellkeep_status add_cell(cellkeep_notebook *notebook, json_t *cell, cellkeep_error **error)
{
    return json_array_append_new(notebook->cells, cell) < 0 ? fail_memory(error) : CELLKEEP_OK;
}

cellkeep_status cellkeep_notebook_add_markdown(cellkeep_notebook *notebook, const char *text,
                                               cellkeep_error **error)
{
    if (text_find_invalid(text, strlen(text)))
        return fail(error, CELLKEEP_INVALID, "the Markdown is not UTF-8");
    return add_cell(notebook, notebook_make_cell(notebook, "markdown", text, strlen(text)), error);
}

cellkeep_status cellkeep_notebook_add_block(cellkeep_notebook *notebook,
                                            const cellkeep_block *block,
                                            const cellkeep_result *result, cellkeep_error **error)
{
    if (block->comment) {
        TRY(cellkeep_notebook_add_markdown(notebook, block->comment, error));
        json_object_set(json_array_get(notebook->cells, cellkeep_notebook_count(notebook) - 1),
                        IS_COMMENT, json_true());
    }
    bool is_foreign = *block->language && !notebook_is_in(notebook, block->language);
    /* With a cell magic, the cell runs in Jupyter too. */
    bool has_magic = is_foreign && notebook_is_in(notebook, "python") &&
                     text_among(block->language, "bash sh shell");
    AUTO_BUFFER source = BUFFER(GIB);
    if (has_magic)
        buffer_add(&source, text_equals(block->language, "sh") ? "%%sh\n" : "%%bash\n");
    if (!buffer_append(&source, block->code, block->size))
        return fail_memory(error);
    json_t *cell = notebook_make_cell(notebook, "code", source.data, source.size);
    if (is_foreign && !has_magic)
        json_object_set_new(cell, "metadata",
                            json_pack("{s{ss}}", "cellkeep", "language", block->language));
    TRY(add_cell(notebook, cell, error));
    return result ? cellkeep_notebook_record_step(notebook, cellkeep_notebook_count(notebook) - 1,
                                                  result, error)
                  : CELLKEEP_OK;
}

/* For what changed the session outside a block. `source` is NULL when memory ran out. */
static cellkeep_status add_state_cell(cellkeep_notebook *notebook, const char *type,
                                      const char *source, cellkeep_error **error)
{
    if (!source)
        return fail_memory(error);
    json_t *cell = notebook_make_cell(notebook, type, source, strlen(source));
    TRY(add_cell(notebook, cell, error));
    return notebook_add_to_state(notebook, cell, error);
}

cellkeep_status cellkeep_notebook_add_value(cellkeep_notebook *notebook, const char *name,
                                            const char *value, size_t size, cellkeep_error **error)
{
    if (text_find_invalid(name, strlen(name)))
        return fail(error, CELLKEEP_INVALID, "the name is not UTF-8");
    bool is_plain =
        size && size <= MAX_VALUE_IN_CODE && !memmem(value, size, VALUE_TAG, strlen(VALUE_TAG));
    /* JSON's strings are Python's too, and Python reads bytes past a byte order mark. */
    json_auto_t *text = is_plain ? json_stringn(value, size) : NULL;
    AUTO_FREE char *literal = text ? json_dumps(text, JSON_ENCODE_ANY) : NULL;
    AUTO_FREE char *source =
        literal ? text_format("%s = __import__(\"json\").loads(%s.encode())", name, literal)
                : text_format("`%s` was set from outside here. A replay must set it too.", name);
    return add_state_cell(notebook, literal ? "code" : "markdown", source, error);
}

cellkeep_status cellkeep_notebook_add_seed(cellkeep_notebook *notebook, size_t seed,
                                           cellkeep_error **error)
{
    AUTO_FREE char *source =
        text_format("# The seed that this session was given, for the packages that are installed.\n"
                    "__import__('random').seed(%zu)\n"
                    "with __import__('contextlib').suppress(ImportError, AttributeError):\n"
                    "    __import__('numpy.random').random.seed(%zu)\n"
                    "with __import__('contextlib').suppress(ImportError, AttributeError):\n"
                    "    __import__('torch').manual_seed(%zu)",
                    seed, seed, seed);
    return add_state_cell(notebook, "code", source, error);
}

cellkeep_status cellkeep_notebook_add_cells(cellkeep_notebook *notebook,
                                            const cellkeep_notebook *other, cellkeep_error **error)
{
    json_object_update_missing(notebook->secrets, other->secrets);
    for (size_t i = 0, count = cellkeep_notebook_count(other); i < count; i++) {
        json_t *cell = json_deep_copy(json_array_get(other->cells, i));
        notebook_claim_id(notebook, cell);
        TRY(add_cell(notebook, cell, error));
    }
    return CELLKEEP_OK;
}

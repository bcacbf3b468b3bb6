/* Secrets in cells. Code that is run with a blank in it would give another answer, so it never is.
 */
#include "formats/notebook/writing.h"

#include "executors/model/secrets.h"
#include "support/text.h"

#define FILLING_HEADING "# A replay takes this cell's secrets from the environment.\n"
/* It is a syntax error in any language. */
#define REFUSAL ") Put back the secrets in this cell, and then delete this line.\n"

cellkeep_status cellkeep_notebook_hide_secrets(cellkeep_notebook *notebook, const char *secrets,
                                               cellkeep_error **error)
{
    json_auto_t *given = secrets ? json_read(secrets, strlen(secrets), NULL) : NULL;
    if (!json_is_object(given))
        return fail(error, CELLKEEP_INVALID, "the secrets are not an object in JSON");
    const char *name;
    json_t *value;
    json_object_foreach(given, name, value) {
        if (!json_is_text(value) || !*json_string_value(value))
            return fail(error, CELLKEEP_INVALID, "the secret %s is empty, or is not text", name);
        /* An earlier value of the name is still a secret. */
        json_t *earlier = json_object_get(notebook->secrets, name);
        AUTO_FREE char *label = text_format("%s (%zu)", name, json_object_size(notebook->secrets));
        if ((earlier && !json_equal(earlier, value) &&
             json_object_set(notebook->secrets, label, earlier) < 0) ||
            json_object_set(notebook->secrets, name, value) < 0)
            return fail_memory(error);
    }
    return CELLKEEP_OK;
}

/* A secret may go over several of the source's lines. */
static json_t *source_without_secrets(json_t *secrets, const json_t *cell)
{
    AUTO_BUFFER text = BUFFER(GIB);
    json_join(&text, json_object_get(cell, "source"));
    json_auto_t *joined = text.failed ? NULL : json_stringn_nocheck(buffer_text(&text), text.size);
    bool is_code = text_equals(json_text_or(cell, "cell_type", NULL), "code");
    json_auto_t *hidden = (is_code ? secrets_hide_in_code : secrets_hide)(secrets, joined);
    return hidden ? notebook_split_lines(json_string_value(hidden), json_string_length(hidden))
                  : NULL;
}

json_t *cell_without_secrets(const cellkeep_notebook *notebook, json_t *cell)
{
    json_t *secrets = notebook->secrets;
    if (!json_object_size(secrets))
        return json_incref(cell);
    json_auto_t *hidden = secrets_hide(secrets, cell);
    /* Four digits turn up in an id by chance. */
    json_object_set(hidden, "id", json_object_get(cell, "id"));
    return json_object_set_new(hidden, "source", source_without_secrets(secrets, cell)) < 0
               ? NULL
               : TAKE(hidden);
}

/* As a literal of Python that keeps its lines. */
static void add_quoted(struct buffer *out, const char *text, size_t size, const char *quotes)
{
    buffer_add(out, quotes);
    for (size_t i = 0; i < size; i++) {
        bool would_close =
            text[i] == *quotes && (!quotes[1] || i + 1 == size || text[i + 1] == *quotes);
        buffer_add(out, would_close || text[i] == '\\' ? "\\" : "");
        buffer_append(out, text + i, 1);
    }
    buffer_add(out, quotes);
}

/* By each blank in the code, its name. */
static json_t *find_blanks(const char *code)
{
    json_t *blanks = json_object();
    for (const char *at = code; (at = strstr(at, BLANK_START)); at++) {
        const char *name = at + strlen(BLANK_START), *end = name + strcspn(name, BLANK_END "\n");
        AUTO_FREE char *blank = *end == *BLANK_END ? strndup(at, (size_t)(end + 1 - at)) : NULL;
        json_object_set_new(blanks, blank, json_stringn(name, (size_t)(end - name)));
    }
    return blanks;
}

static void add_lookup(struct buffer *out, const json_t *name)
{
    buffer_add(out, "__import__(\"os\").environ[");
    add_quoted(out, json_string_value(name), json_string_length(name), "\"");
    buffer_add(out, "]");
}

/* A blank may stand anywhere in the code, so the code as a whole is made text, and filled in. */
static void add_filling(struct buffer *out, const char *code, json_t *blanks)
{
    buffer_add(out, FILLING_HEADING "get_ipython().run_cell(\n");
    add_quoted(out, code, strlen(code), "'''");
    const char *blank;
    json_t *name;
    json_object_foreach(blanks, blank, name) {
        buffer_add(out, "\n.replace(");
        add_quoted(out, blank, strlen(blank), "\"");
        buffer_add(out, ", ");
        add_lookup(out, name);
        buffer_add(out, ")");
    }
    buffer_add(out, "\n).raise_error()");
}

/* A replay would go on from a cell that may fail, even for want of a secret. This comes first. */
static json_t *checking_cell(const json_t *cell, json_t *blanks)
{
    AUTO_BUFFER source = BUFFER(GIB);
    buffer_add(&source, "# The next cell needs these secrets.");
    const char *blank;
    json_t *name;
    json_object_foreach(blanks, blank, name) {
        buffer_add(&source, "\n");
        add_lookup(&source, name);
        buffer_add(&source, ";");
    }
    const char *id = json_text_or(cell, "id", NULL);
    return json_pack("{ss so* s{} sn s[] so}", "cell_type", "code", "id",
                     id ? json_sprintf("secrets-%.56s", id) : NULL, "metadata", "execution_count",
                     "outputs", "source",
                     source.failed ? NULL : notebook_split_lines(source.data, source.size));
}

/* The count of the tags, if the cell may not fail. */
static size_t find_failure_tag(const json_t *tags)
{
    size_t place = 0;
    while (place < json_array_size(tags) &&
           !text_equals(json_string_value(json_array_get(tags, place)), "raises-exception"))
        place++;
    return place;
}

bool cell_fill_blanks_at_replay(const cellkeep_notebook *notebook, json_t *cell, json_t *earlier)
{
    AUTO_BUFFER source = BUFFER(GIB);
    json_join(&source, json_object_get(cell, "source"));
    const char *code = buffer_text(&source);
    json_auto_t *blanks = find_blanks(code);
    if (!json_object_size(blanks) || text_starts(code, FILLING_HEADING) ||
        text_starts(code, REFUSAL))
        return true;
    json_auto_t *metadata = json_deep_copy(json_object_get(cell, "metadata"));
    json_t *tags = json_object_get(metadata, "tags");
    size_t failure_tag = find_failure_tag(tags);
    AUTO_BUFFER out = BUFFER(2 * GIB);
    if (notebook_is_in(notebook, "python") &&
        !json_object_get(json_object_get(metadata, "cellkeep"), "language")) {
        if (failure_tag < json_array_size(tags) &&
            json_array_append_new(earlier, checking_cell(cell, blanks)) < 0)
            return false;
        add_filling(&out, code, blanks);
    } else {
        json_array_remove(tags, failure_tag);
        buffer_printf(&out, REFUSAL "%s", code);
    }
    return !out.failed && !json_object_set(cell, "metadata", metadata) &&
           !json_object_set_new(cell, "source", notebook_split_lines(out.data, out.size));
}

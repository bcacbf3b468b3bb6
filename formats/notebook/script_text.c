/* A notebook as a script in jupytext's percent format. Plain Python runs it where its code allows.
 */
#include "formats/notebook/writing.h"

#include "formats/magics.h"
#include "formats/quoting.h"
#include "formats/source.h"
#include "support/text.h"

#define HEADER                                                                                     \
    "# ---\n# jupyter:\n#   jupytext:\n#     comment_magics: false\n#     text_representation:\n"  \
    "#       extension: .py\n#       format_name: percent\n# ---\n"
#define IPYTHON_CHECK                                                                              \
    "\n# %%\nif \"get_ipython\" not in globals():\n    raise SystemExit(\"This script has magics " \
    "or other code for IPython. Run it with 'cellkeep run'.\")\n"
#define DISPLAY_IMPORT "\n# %%\nfrom IPython.display import display\n"
#define UNPARSED_HEADING "\n# This step had a syntax error, so none of it ran.\n"
#define FAILURE_HANDLER                                                                            \
    "except BaseException as failure:  # This step failed in the session too, part of the way.\n"  \
    "    print(f\"{type(failure).__name__}: {failure}\")\n"

static int line_size(const char *line)
{
    return (int)strcspn(line, "\n");
}

/* Behind a "#", such a line would begin a cell, whose text might then be run. */
static bool would_be_marker(const char *line)
{
    const char *signs = source_skip_spaces(line), *title = signs + strspn(signs, "%");
    return title - signs >= 2 && strchr(" \t\n[", *title);
}

static void add_commented(struct buffer *out, const char *text)
{
    for (const char *line = text; *line; line = source_next_line(line)) {
        buffer_printf(out, "#%s%s%.*s\n", line_size(line) ? " " : "",
                      would_be_marker(line) ? "\\" : "", line_size(line), line);
    }
}

/* Charts are drawn without it. */
static bool is_needless_magic(const char *line)
{
    return text_starts(line, "%matplotlib");
}

static bool has_magics(const char *code)
{
    struct quoting quoting = quoting_begin(NULL);
    for (const char *line = code; *line; line = source_next_line(line)) {
        if (!quoting.closer && magics_is_live(line) && !is_needless_magic(line))
            return true;
        quoting_follow(&quoting, line);
    }
    return false;
}

/* Before any string or comment in the line. */
static bool has_keyword(const char *line, const char *keyword)
{
    const char *end = line + strcspn(line, "#\"'\n");
    for (const char *at = line; at < end; at++)
        if (text_starts(at, keyword) && !source_is_one_of(at + strlen(keyword), NAME_CHARACTERS) &&
            (at == line || !source_is_one_of(at - 1, NAME_CHARACTERS)))
            return true;
    return false;
}

static bool awaits_outside_function(const char *code)
{
    struct quoting quoting = quoting_begin(NULL);
    bool is_in_function = false;
    for (const char *line = code; *line; line = source_next_line(line)) {
        if (!quoting.closer) {
            is_in_function &= !source_is_one_of(line, NAME_CHARACTERS);
            is_in_function |= has_keyword(line, "def");
            if (!is_in_function && (has_keyword(line, "await") || has_keyword(line, "async")))
                return true;
        }
        quoting_follow(&quoting, line);
    }
    return false;
}

/* No "try" catches this in a script. A syntax error that running code raised has frames. */
static bool failed_to_compile(const json_t *cell)
{
    size_t index;
    const json_t *output;
    json_array_foreach(json_object_get(cell, "outputs"), index, output) {
        AUTO_BUFFER traceback = BUFFER(GIB);
        json_join(&traceback, json_object_get(output, "traceback"));
        if (text_among(json_text_or(output, "ename", NULL),
                       "SyntaxError IndentationError TabError _IncompleteInputError") &&
            !strstr(buffer_text(&traceback), "(most recent call last)"))
            return true;
    }
    return false;
}

/* As keys, the ids of the cells that the kernel says did nothing before they failed. */
static json_t *find_inert(const cellkeep_notebook *notebook)
{
    json_t *inert = json_object(), *cell;
    size_t index;
    json_array_foreach(notebook->cells, index, cell) {
        const json_t *provenance = json_object_get(json_object_get(cell, STEP_FACTS), "provenance");
        if (json_integer_value(json_object_get(provenance, "inert_from")) == 1)
            json_object_set(inert, json_text_or(cell, "id", NULL), json_true());
    }
    return inert;
}

static void add_plain_code(struct buffer *out, const char *code, const char *indent)
{
    struct quoting quoting = quoting_begin(NULL);
    bool is_continued = false;
    for (const char *line = code; *line; line = source_next_line(line)) {
        bool is_free = !quoting.closer && !is_continued;
        bool is_marker = *line == '#' && would_be_marker(line + 1);
        int size = line_size(line);
        buffer_printf(out, "%s%s%.*s\n", is_free && size ? indent : "",
                      is_free && (is_marker || is_needless_magic(line)) ? "# " : "", size, line);
        is_continued = size && line[size - 1] == '\\' && *source_skip_spaces(line) != '#';
        quoting_follow(&quoting, line);
    }
}

static bool may_fail(const json_t *metadata)
{
    const json_t *tags = json_object_get(metadata, "tags");
    for (size_t i = 0; i < json_array_size(tags); i++)
        if (text_equals(json_string_value(json_array_get(tags, i)), "raises-exception"))
            return true;
    return false;
}

struct needs {
    bool ipython, display;
};

static void add_code(struct buffer *out, const char *code, const json_t *cell, bool is_inert,
                     struct needs *needs)
{
    const json_t *metadata = json_object_get(cell, "metadata");
    const json_t *own = json_object_get(metadata, "cellkeep");
    long long step = json_integer_value(json_object_get(own, "step"));
    bool is_faulty = may_fail(metadata) && failed_to_compile(cell);
    bool is_unparsed = is_faulty && is_inert;
    bool is_for_ipython = is_faulty || has_magics(code) || awaits_outside_function(code);
    needs->ipython |= !is_unparsed && (is_for_ipython || strstr(code, "get_ipython()"));
    needs->display |= strstr(code, "display(") != NULL;
    buffer_add(out, "\n# %%");
    if (step)
        buffer_printf(out, " Step %lld", step);
    if (json_object_get(own, "language")) {
        buffer_add(out, " [raw]\n");
        add_commented(out, code);
    } else if (is_unparsed) {
        buffer_add(out, UNPARSED_HEADING);
        add_commented(out, code);
    } else if (is_for_ipython) {
        buffer_printf(out, " active=\"ipynb\"%s\n",
                      may_fail(metadata) ? " tags=[\"raises-exception\"]" : "");
        add_commented(out, code);
    } else if (may_fail(metadata)) {
        buffer_add(out, "\ntry:\n");
        add_plain_code(out, code, "    ");
        buffer_add(out, FAILURE_HANDLER);
    } else {
        buffer_add(out, "\n");
        add_plain_code(out, code, "");
    }
}

void notebook_write_script(struct buffer *out, const cellkeep_notebook *notebook,
                           const json_t *root)
{
    json_auto_t *inert = find_inert(notebook);
    AUTO_BUFFER body = BUFFER(out->ceiling);
    struct needs needs = {0};
    const json_t *cell;
    size_t index;
    json_array_foreach(json_object_get(root, "cells"), index, cell) {
        AUTO_BUFFER source = BUFFER(2 * GIB);
        AUTO_BUFFER text = BUFFER(2 * GIB);
        json_join(&source, json_object_get(cell, "source"));
        source_unify_lines(&text, buffer_text(&source), source.size);
        out->failed |= source.failed || text.failed;
        if (text_equals(json_text_or(cell, "cell_type", NULL), "code")) {
            bool is_inert = json_object_get(inert, json_text_or(cell, "id", ""));
            add_code(&body, buffer_text(&text), cell, is_inert, &needs);
        } else {
            buffer_add(&body, "\n# %% [markdown]\n");
            add_commented(&body, buffer_text(&text));
        }
    }
    buffer_printf(out, "%s%s%s", HEADER, needs.ipython ? IPYTHON_CHECK : "",
                  needs.display ? DISPLAY_IMPORT : "");
    buffer_append(out, buffer_text(&body), body.size);
    out->failed |= body.failed;
}

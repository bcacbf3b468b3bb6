#include "formats/jupytext.h"

#include "formats/magics.h"
#include "formats/settings.h"
#include "formats/source.h"
#include "support/text.h"

#define OPTIONS "active language magic_args run_control tags"

static bool is_comment_of(const char *line, const char *word)
{
    if (*line != '#')
        return false;
    const char *text = line + 1 + (line[1] == ' ');
    return text_starts(text, word) && source_is_blank(text + strlen(word));
}

cellkeep_status jupytext_read_header(cellkeep_document *document, struct jupytext *jupytext,
                                     const char **text, size_t *line, cellkeep_error **error)
{
    *jupytext = (struct jupytext){0};
    /* A #! line and an encoding may come first. */
    const char *first = *text;
    while ((*first == '#' || *first == '\n') && !is_comment_of(first, "---"))
        first = source_next_line(first);
    if (*first != '#')
        return CELLKEEP_OK;
    const char *start = source_next_line(first), *end = start;
    bool is_jupyter = false;
    for (; *end == '#' && !is_comment_of(end, "---"); end = source_next_line(end))
        is_jupyter |= is_comment_of(end, "jupyter:");
    if (*end != '#' || !is_jupyter)
        return CELLKEEP_OK;

    AUTO_BUFFER yaml = BUFFER(GIB);
    source_uncomment(&yaml, start, end);
    if (yaml.failed)
        return fail_memory(error);
    size_t yaml_line = *line + source_count_newlines(*text, (size_t)(start - *text));
    json_auto_t *header = settings_read(buffer_text(&yaml), yaml.size, yaml_line, error);
    if (!header)
        return CELLKEEP_INVALID;
    const char *format = settings_text(header, "jupyter.jupytext.text_representation.format_name");
    if (format && !text_among(format, "percent hydrogen")) {
        document_add_notice(document, yaml_line,
                            "read as a plain script, with any magics left as comments; "
                            "`jupytext --to py:percent` gives the format that cellkeep knows");
        return CELLKEEP_OK;
    }
    const char *comments = settings_text(header, "jupyter.jupytext.comment_magics");
    jupytext->has_header = true;
    jupytext->comments_magics =
        comments ? settings_is_true(comments) : !text_equals(format, "hydrogen");
    *text = source_next_line(end);
    *line = yaml_line + source_count_newlines(start, (size_t)(*text - start));
    return document_set_kernel(document, settings_text(header, "jupyter.kernelspec.name"),
                               settings_text(header, "jupyter.kernelspec.language"), error);
}

/* After any title, a marker has `key=JSON ...` or one JSON object. JSON is YAML too. */
static cellkeep_status read_marker(json_t *options, const char *marker, size_t line,
                                   cellkeep_error **error)
{
    const char *end = strchrnul(marker, '\n');
    for (const char *at = marker; (at += strcspn(at, " \t\n")) < end;) {
        const char *key = source_skip_spaces(at);
        size_t size = strspn(key, NAME_CHARACTERS);
        bool is_object = text_starts(key, "{\"");
        at = key + size;
        if (!is_object && (*at != '=' || !size))
            continue;
        const char *start = is_object ? key : at + 1;
        at = source_skip_value(start, end, " \t");
        if (!is_object &&
            !(source_is_among(key, size, OPTIONS) && source_is_one_of(start, "\"'[{")))
            continue;
        json_auto_t *value = settings_read(start, (size_t)(at - start), line, error);
        if (!value)
            return CELLKEEP_INVALID;
        AUTO_FREE char *name = strndup(key, size);
        if (is_object ? json_object_update(options, value) : json_object_set(options, name, value))
            return fail_memory(error);
    }
    return CELLKEEP_OK;
}

/* The formats that a cell is meant for, such as "ipynb,py", or NULL for all. */
static const char *find_active(json_t *options)
{
    json_t *tags = settings_find(options, "tags");
    for (size_t i = 0; i < json_array_size(tags); i++) {
        const char *tag = json_string_value(json_array_get(tags, i));
        if (tag && text_starts(tag, "active-"))
            return tag + strlen("active-");
    }
    return settings_text(options, "active");
}

static bool is_active_in(const char *active, const char *extensions)
{
    for (size_t size; active && *active; active += size + !!active[size])
        if (source_is_among(active, size = strcspn(active, ".,-"), extensions))
            return true;
    return !active;
}

static const char *reason_to_skip(json_t *options)
{
    if (settings_has(settings_find(options, "tags"), "skip-execution"))
        return "is tagged skip-execution";
    if (settings_is_true(settings_text(options, "run_control.frozen")))
        return "is frozen";
    return is_active_in(find_active(options), "ipynb") ? NULL : "is not active in a notebook";
}

/* A cell in another language is all commented, and the notebook has it under a cell magic. */
static void restore_foreign(struct buffer *out, json_t *options, struct code *code)
{
    const char *language = settings_text(options, "language");
    const char *arguments = settings_text(options, "magic_args");
    if (!*code->language || text_equals(code->language, "python")) {
        buffer_printf(out, "%%%%%s%s%s\n", language, arguments ? " " : "",
                      arguments ? arguments : "");
        code->line--;
    } else {
        language_from_tag(code->language, language);
    }
    source_uncomment(out, code->start, code->end);
}

static void tell_of_magics(cellkeep_document *document, struct jupytext *jupytext,
                           const struct code *code)
{
    size_t line = jupytext->has_told_of_magics ? 0 : magics_find(code);
    if (line)
        document_add_notice(document, line,
                            "commented magics stay comments, as the script has no jupytext header");
    jupytext->has_told_of_magics |= line > 0;
}

cellkeep_status jupytext_add_cell(cellkeep_document *document, struct jupytext *jupytext,
                                  const char *marker, struct code code, cellkeep_error **error)
{
    if (code.start + strspn(code.start, " \t\n") >= code.end)
        return CELLKEEP_OK;
    json_auto_t *options = json_object();
    if (!options)
        return fail_memory(error);
    if (marker)
        TRY(read_marker(options, marker, code.line - 1, error));
    const char *reason = reason_to_skip(options);
    if (reason) {
        document_add_notice(document, code.line, "skipped a cell that %s", reason);
        return CELLKEEP_OK;
    }
    code.may_fail = settings_has(settings_find(options, "tags"), "raises-exception");

    AUTO_BUFFER restored = BUFFER(GIB);
    const char *language = settings_text(options, "language");
    if (language && !text_equals(language, *code.language ? code.language : "python") &&
        !(text_equals(language, "R") && text_equals(code.language, "r"))) {
        restore_foreign(&restored, options, &code);
    } else if (!is_active_in(find_active(options), "py r jl sh ps1")) {
        source_uncomment(&restored, code.start, code.end);
    } else if (jupytext->comments_magics) {
        magics_uncomment(&restored, &code);
    } else {
        if (marker && !jupytext->has_header)
            tell_of_magics(document, jupytext, &code);
        return document_add_block(document, code, error);
    }
    code.start = buffer_text(&restored);
    code.end = code.start + restored.size;
    return restored.failed ? fail_memory(error) : document_add_block(document, code, error);
}

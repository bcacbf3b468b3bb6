#include "formats/chunks.h"

#include "formats/settings.h"
#include "formats/source.h"
#include "support/json.h"
#include "support/text.h"

#define R_NAME_CHARACTERS NAME_CHARACTERS "."
#define INHERITED_OPTIONS "eval error"
/* These have knitr fetch a chunk's code from somewhere else. */
#define FETCHING_OPTIONS "child code file ref.label"
#define SHOWN_CHARACTERS 60

static void inherit(json_t *defaults, json_t *settings)
{
    const char *key;
    json_t *value;
    json_object_foreach(settings, key, value)
        if (text_among(key, INHERITED_OPTIONS))
            json_object_set(defaults, key, value);
}

/* Quarto takes these at the top of the front matter, and again under a format. */
static void read_level(struct chunk_rules *rules, json_t *level)
{
    inherit(rules->defaults, level);
    inherit(rules->defaults, settings_find(level, "execute"));
    inherit(rules->defaults, settings_find(level, "knitr.opts_chunk"));
    if (settings_is_false(settings_text(level, "execute")) ||
        settings_is_false(settings_text(level, "execute.enabled")) ||
        text_equals(settings_text(level, "engine"), "markdown"))
        rules->stopped = "the front matter turns execution off";
}

cellkeep_status chunk_rules_begin(struct chunk_rules *rules, json_t *front_matter,
                                  cellkeep_error **error)
{
    *rules = (struct chunk_rules){json_object()};
    if (!rules->defaults)
        return fail_memory(error);
    read_level(rules, front_matter);
    read_level(rules,
               json_object_iter_value(json_object_iter(settings_find(front_matter, "format"))));
    return CELLKEEP_OK;
}

void chunk_rules_free(struct chunk_rules *rules)
{
    json_decref(rules->defaults);
}

const char *chunk_language(const char *tag)
{
    if (*tag != '{')
        return NULL;
    const char *name = source_skip_spaces(tag + 1);
    size_t size = strspn(name, NAME_CHARACTERS);
    return size && source_is_one_of(name + size, " ,}") ? name : NULL;
}

/* ---- R's syntax ---- */

static const char *skip_r_space(const char *at, const char *end)
{
    while (at < end && source_is_one_of(at, " \t\n#"))
        at = *at == '#' ? source_next_line(at) : at + 1;
    return at < end ? at : end;
}

/* Reads `name = value, ...` into `options`, the values as they are written. */
static bool read_arguments(json_t *options, const char *at, const char *end)
{
    for (const char *stop; at < end; at = stop + 1) {
        stop = source_skip_value(at, end, ",");
        const char *name = skip_r_space(at, stop);
        name += source_is_one_of(name, "\"'`");
        size_t size = strspn(name, R_NAME_CHARACTERS);
        const char *equals =
            skip_r_space(name + size + source_is_one_of(name + size, "\"'`"), stop);
        if (equals < stop && *equals == '=' &&
            source_is_among(name, size, INHERITED_OPTIONS " " FETCHING_OPTIONS " engine")) {
            const char *value = skip_r_space(equals + 1, stop);
            const char *last = source_skip_value(value, stop, "#");
            while (last > value && source_is_one_of(last - 1, " \t\n"))
                last--;
            AUTO_FREE char *key = strndup(name, size);
            if (json_object_set_new(options, key, json_from_bytes(value, (size_t)(last - value))))
                return false;
        }
        if (stop == end || *stop != ',')
            break;
    }
    return true;
}

/* Where the arguments begin, if there is a call of `name` at `at`. */
static const char *match_call(const char *at, const char *name)
{
    if (!text_starts(at, name))
        return NULL;
    at = source_skip_spaces(at + strlen(name));
    return *at == '(' ? at + 1 : NULL;
}

static bool read_defaults(json_t *defaults, const char *arguments, const char *end,
                          bool is_conditional)
{
    const char *listed = match_call(skip_r_space(arguments, end), "list");
    json_auto_t *options = json_object();
    if (!options || !read_arguments(options, listed ? listed : arguments, end))
        return false;
    if (is_conditional) {
        json_object_del(options, "error");
        if (json_object_get(options, "eval") &&
            json_object_set_new(options, "eval", json_string("set under a condition")))
            return false;
    }
    inherit(defaults, options);
    return true;
}

/* Follows the calls by which R code steers knitr. Only R could tell whether one that is not a
 * statement of its own is ever made. */
static bool read_statement(struct chunk_rules *rules, const char *start, const char *end)
{
    start += text_starts(start, "knitr::") ? strlen("knitr::") : 0;
    if (match_call(start, "knit_exit"))
        rules->stopped = "it comes after knit_exit()";
    for (const char *at = start, *arguments; at < end; at++) {
        if (*at == '#') {
            at = strchrnul(at, '\n');
        } else if (source_is_one_of(at, "\"'")) {
            for (char quote = *at++; at < end && *at != quote;)
                at += *at == '\\' && at + 1 < end ? 2 : 1;
        } else if ((arguments = match_call(at, "opts_chunk$set"))) {
            const char *close = source_skip_value(arguments, end, "");
            if (!read_defaults(rules->defaults, arguments, close, at > start))
                return false;
            at = close;
        }
        if (at >= end)
            break;
    }
    return true;
}

static bool read_r_code(struct chunk_rules *rules, const char *at, const char *end)
{
    for (const char *stop; (at = skip_r_space(at, end)) < end; at = stop + (stop < end)) {
        stop = source_skip_value(at, end, ";\n");
        /* The body of an `if` may be on the next line. */
        const char *condition = match_call(at, "if");
        if (condition && source_is_blank(source_skip_value(condition, stop, "") + (stop < end)))
            stop = source_skip_value(skip_r_space(stop, end), end, ";\n");
        if (!read_statement(rules, at, stop))
            return false;
    }
    return true;
}

/* ---- One chunk ---- */

static const char *after_option_mark(const char *line)
{
    const char *mark = source_skip_spaces(line);
    size_t size = *mark == '#' ? 1 : text_starts(mark, "//") || text_starts(mark, "--") ? 2 : 0;
    const char *bar = source_skip_spaces(mark + size);
    return size && *bar == '|' ? bar + 1 + (bar[1] == ' ') : NULL;
}

/* Takes the "#|" lines off the code: a cell magic after them must be the first line. */
static cellkeep_status read_option_lines(json_t *options, struct code *code, cellkeep_error **error)
{
    AUTO_BUFFER lines = BUFFER(GIB);
    size_t first = code->line;
    for (const char *option; (option = after_option_mark(code->start)); code->line++) {
        code->start = source_next_line(option);
        buffer_append(&lines, option, (size_t)(code->start - option));
    }
    if (lines.failed)
        return fail_memory(error);
    if (!lines.size)
        return CELLKEEP_OK;
    /* knitr also takes them in the syntax of the tag. */
    if (lines.data[strcspn(lines.data, ":=")] == '=')
        return read_arguments(options, lines.data, lines.data + lines.size) ? CELLKEEP_OK
                                                                            : fail_memory(error);
    json_auto_t *settings = settings_read(lines.data, lines.size, first, error);
    if (!settings)
        return CELLKEEP_INVALID;
    return json_is_object(settings) && json_object_update(options, settings) ? fail_memory(error)
                                                                             : CELLKEEP_OK;
}

static cellkeep_status read_options(json_t *options, const char *tag, struct code *code,
                                    cellkeep_error **error)
{
    const char *name = chunk_language(tag);
    if (!options ||
        !read_arguments(options, name + strspn(name, NAME_CHARACTERS), strchrnul(name, '\n')))
        return fail_memory(error);
    return read_option_lines(options, code, error);
}

/* Returns whether it has said why the chunk does not run. */
static bool refuse(cellkeep_document *document, const struct chunk_rules *rules, json_t *options,
                   size_t line)
{
    json_t *own = json_object_get(options, "eval"), *value;
    json_t *eval = own ? own : json_object_get(rules->defaults, "eval");
    const char *whose = own ? "its" : "the document's", *key;
    const char *text = json_is_string(eval) ? json_string_value(eval) : "a list";
    if (rules->stopped) {
        document_add_notice(document, line, "skipped a chunk: %s", rules->stopped);
        return true;
    }
    if (settings_is_false(text)) {
        document_add_notice(document, line, "skipped a chunk: %s eval is false", whose);
        return true;
    }
    if (eval && !settings_is_true(text)) {
        size_t size = strnlen(text, 4 * SHOWN_CHARACTERS);
        size = text_skip_characters(text, size, SHOWN_CHARACTERS);
        const char *line_end = memchr(text, '\n', size);
        document_add_notice(document, line,
                            "skipped a chunk: %s eval is %.*s, which only knitr can work out",
                            whose, (int)(line_end ? line_end - text : (ptrdiff_t)size), text);
        return true;
    }
    json_object_foreach(options, key, value) {
        if (text_among(key, FETCHING_OPTIONS)) {
            document_add_notice(document, line,
                                "skipped a chunk: its option '%s' takes code from elsewhere", key);
            return true;
        }
    }
    return false;
}

cellkeep_status chunk_apply(cellkeep_document *document, struct chunk_rules *rules, const char *tag,
                            struct code *code, cellkeep_error **error)
{
    size_t line = code->line;
    json_auto_t *options = json_object();
    TRY(read_options(options, tag, code, error));
    if (refuse(document, rules, options, line)) {
        code->start = NULL;
        return CELLKEEP_OK;
    }
    const char *engine = settings_text(options, "engine");
    if (engine) {
        char name[LANGUAGE_SIZE];
        engine += source_is_one_of(engine, "\"'");
        snprintf(name, sizeof name, "%.*s", (int)strspn(engine, NAME_CHARACTERS), engine);
        language_from_tag(code->language, name);
    }
    const char *own = settings_text(options, "error");
    code->may_fail = settings_is_true(own ? own : settings_text(rules->defaults, "error"));
    if (text_equals(code->language, "r") && !read_r_code(rules, code->start, code->end))
        return fail_memory(error);
    return CELLKEEP_OK;
}

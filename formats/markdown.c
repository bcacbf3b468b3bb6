#include "formats/chunks.h"
#include "formats/document.h"
#include "formats/quoting.h"
#include "formats/scanner.h"
#include "formats/settings.h"
#include "formats/source.h"
#include "support/text.h"

struct reader {
    cellkeep_document *document;
    struct scanner scanner;
    struct chunk_rules rules;
    /* Findings come in order, so one pass over the text counts the lines of all. */
    const char *counted;
    size_t line;
    const char *prose;
    /* The language of the first chunk; but R if any has it, since knitr then runs them all. */
    char main_language[LANGUAGE_SIZE];
};

static void reader_free(struct reader *reader)
{
    chunk_rules_free(&reader->rules);
}

static size_t line_of(struct reader *reader, const char *at)
{
    reader->line += source_count_newlines(reader->counted, (size_t)(at - reader->counted));
    reader->counted = at;
    return reader->line;
}

struct front_matter {
    const char *start, *end;
    /* The rest of the text, which is all of it where there is no front matter. */
    const char *body;
};

static struct front_matter find_front_matter(const char *text)
{
    const char *first = text + strspn(text, "\n"), *start = source_next_line(first);
    if (text_starts(first, "---") && source_is_blank(first + 3) && !source_is_blank(start))
        for (const char *line = start; *line; line = source_next_line(line))
            if ((text_starts(line, "---") || text_starts(line, "...")) && source_is_blank(line + 3))
                return (struct front_matter){start, line, source_next_line(line)};
    return (struct front_matter){text, text, text};
}

static bool is_kernel_language(const char *tag)
{
    char name[LANGUAGE_SIZE];
    language_from_tag(name, tag);
    return text_among(name, "python r julia");
}

bool markdown_is_quarto(const char *text)
{
    const char *body = find_front_matter(text).body;
    if (body == text)
        return false;
    struct scanner scanner = scanner_begin(body, NULL, true);
    for (struct finding found; (found = scanner_next(&scanner)).kind;) {
        if (found.kind == FOUND_TOO_TANGLED)
            break;
        if (found.kind == FOUND_FENCE && chunk_language(found.fence.tag) &&
            is_kernel_language(found.fence.tag))
            return true;
    }
    return false;
}

bool markdown_has_fence(const char *language, const char *text)
{
    struct quoting quoting = quoting_begin(language);
    bool has_quoted_fence = false;
    for (const char *line = text; *line; line = source_next_line(line)) {
        bool was_quoted = quoting.closer;
        quoting_follow(&quoting, line);
        /* On its line, a quotation mark or a # before it makes it part of the code. */
        const char *run = line + strcspn(line, "`~\"#\n");
        bool is_fence =
            fence_run(run) >= LEAST_FENCE &&
            (run == line + strspn(line, " \t>") || (*run == '`' && !source_find_in_line(run, "'")));
        if (is_fence && !was_quoted && !quoting.closer)
            return true;
        has_quoted_fence = quoting.closer && (has_quoted_fence || is_fence);
    }
    return has_quoted_fence;
}

/* Whether what follows the language is more like code than like a title or attributes. */
static bool has_code_in_tag(const char *tag)
{
    const char *rest = source_skip_spaces(tag + strcspn(tag, " \t\n"));
    const char *stop = rest + strcspn(rest, " \t\n=({[\"");
    if (*tag == '{' || stop == rest)
        return false;
    const char *next = source_skip_spaces(stop);
    return *stop == '(' || (next > stop && !source_ends_line(next) && *next != '{');
}

static cellkeep_status read_unclosed(struct reader *reader, const struct fence *fence,
                                     const struct code *code, cellkeep_error **error)
{
    size_t line = code->line - 1;
    if (*code->language && fence->inner)
        return fail(error, CELLKEEP_INVALID,
                    "the fence on line %zu is never closed before the one on line %zu; if that is "
                    "part of the code, make the outer fence longer",
                    line, line_of(reader, fence->inner));
    if (*code->language)
        return fail(error, CELLKEEP_INVALID,
                    "the fence on line %zu is never closed, so its code may be cut short", line);
    if (fence->tag + strspn(fence->tag, " \t\n") < fence->after)
        document_add_notice(reader->document, line,
                            "skipped what follows a fence that is never closed");
    return CELLKEEP_OK;
}

static cellkeep_status read_fence(struct reader *reader, const struct finding *found,
                                  cellkeep_error **error)
{
    const struct fence *fence = &found->fence;
    size_t line = line_of(reader, fence->opening);
    struct code code = {.line = line + 1};
    language_from_tag(code.language,
                      source_ends_line(fence->tag) ? reader->scanner.language : fence->tag);
    if (!fence->code_end)
        return read_unclosed(reader, fence, &code, error);

    AUTO_BUFFER text = BUFFER(2 * GIB);
    fence_copy_code(fence, &text);
    if (text.failed)
        return fail_memory(error);
    code.start = buffer_text(&text);
    code.end = code.start + text.size;
    if (chunk_language(fence->tag)) {
        if (text_equals(code.language, "r") ||
            (!*reader->main_language && is_kernel_language(code.language)))
            language_from_tag(reader->main_language, code.language);
        TRY(chunk_apply(reader->document, &reader->rules, fence->tag, &code, error));
    } else if (reader->scanner.is_quarto) {
        document_add_notice(reader->document, code.line,
                            "skipped a block that is only shown; a chunk is tagged like {python}");
        code.start = NULL;
    } else if (has_code_in_tag(fence->tag)) {
        document_add_notice(reader->document, line,
                            "skipped the text after the language; code begins on the next line");
    }
    if (fence->inner)
        document_add_notice(reader->document, line_of(reader, fence->inner),
                            "skipped a fence that is inside the one on line %zu", line);
    if (!code.start)
        return CELLKEEP_OK;
    document_add_prose(reader->document, reader->prose, found->start);
    reader->prose = fence->after;
    return document_add_block(reader->document, code, error);
}

static cellkeep_status read_fences(struct reader *reader, cellkeep_error **error)
{
    for (struct finding found; (found = scanner_next(&reader->scanner)).kind;) {
        if (found.kind == FOUND_FENCE)
            TRY(read_fence(reader, &found, error));
        else if (found.kind == FOUND_SKIPPED)
            document_add_notice(reader->document, line_of(reader, found.start), "%s", found.reason);
        else
            return fail(error, CELLKEEP_INVALID,
                        "line %zu: too many blocks up to here leave a string or a fence open",
                        line_of(reader, found.start));
    }
    return CELLKEEP_OK;
}

cellkeep_status markdown_read(cellkeep_document *document, const char *language, const char *text,
                              cellkeep_error **error)
{
    bool is_quarto = cellkeep_document_format(document) == CELLKEEP_FORMAT_QUARTO;
    struct front_matter front =
        is_quarto ? find_front_matter(text) : (struct front_matter){text, text, text};
    CLEANUP(reader_free)
    struct reader reader = {document, scanner_begin(front.body, language, is_quarto),
                            .counted = text, .line = 1, .prose = text};
    json_auto_t *settings = settings_read(front.start, (size_t)(front.end - front.start),
                                          line_of(&reader, front.start), error);
    if (!settings)
        return CELLKEEP_INVALID;
    TRY(chunk_rules_begin(&reader.rules, settings, error));
    TRY(read_fences(&reader, error));
    document_add_prose(document, reader.prose, strchr(reader.prose, '\0'));
    if (!is_quarto)
        return CELLKEEP_OK;
    const char *kernel = settings_text(settings, "jupyter");
    return document_set_kernel(document,
                               kernel ? kernel : settings_text(settings, "jupyter.kernelspec.name"),
                               *reader.main_language ? reader.main_language : NULL, error);
}

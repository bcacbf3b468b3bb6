#include "formats/document.h"

#include "formats/source.h"
#include "support/handles.h"
#include "support/text.h"

#include <stdarg.h>
#include <stdio.h>

/* Each costs some hundreds of bytes, however little text it came from. */
#define MAX_BLOCKS 100000
#define MAX_NOTICES 1000

struct part {
    char *prose;
    cellkeep_block *block;
    size_t line;
    bool may_fail;
};

struct notice {
    size_t line;
    char text[400];
};

struct cellkeep_document {
    struct buffer parts;
    /* What follows the last block. */
    struct buffer prose;
    struct buffer notices;
    cellkeep_format format;
    char *kernel;
    char language[LANGUAGE_SIZE];
};

size_t cellkeep_document_count(const cellkeep_document *document)
{
    return document->parts.size / sizeof(struct part);
}

static struct part part_at(const cellkeep_document *document, size_t index)
{
    return index < cellkeep_document_count(document) ? ((struct part *)document->parts.data)[index]
                                                     : (struct part){0};
}

void cellkeep_document_free(cellkeep_document *document)
{
    if (!document)
        return;
    for (size_t i = 0; i < cellkeep_document_count(document); i++) {
        free(part_at(document, i).prose);
        cellkeep_block_free(part_at(document, i).block);
    }
    buffer_free(&document->parts);
    buffer_free(&document->prose);
    buffer_free(&document->notices);
    free(document->kernel);
    free(document);
}

void document_add_prose(cellkeep_document *document, const char *start, const char *end)
{
    source_trim(&start, &end);
    if (start < end && document->prose.size)
        buffer_add(&document->prose, "\n\n");
    buffer_append(&document->prose, start, (size_t)(end - start));
}

cellkeep_status document_add_block(cellkeep_document *document, struct code code,
                                   cellkeep_error **error)
{
    const char *start = code.start, *end = code.end;
    source_trim(&start, &end);
    if (start == end)
        return CELLKEEP_OK;
    size_t line = code.line + source_count_newlines(code.start, (size_t)(start - code.start));
    if (cellkeep_document_count(document) == MAX_BLOCKS)
        return fail(error, CELLKEEP_INVALID, "line %zu: the text is over the limit of %d blocks",
                    line, MAX_BLOCKS);
    AUTO(cellkeep_error) *cause = NULL;
    AUTO(cellkeep_block) *block =
        cellkeep_block_new(code.language, start, (size_t)(end - start), &cause);
    if (!block)
        return fail(error, cellkeep_error_status(cause), "line %zu: %s", line,
                    cellkeep_error_message(cause));
    AUTO_FREE char *prose = buffer_take(&document->prose);
    if (!prose || !buffer_reserve(&document->parts, sizeof(struct part)))
        return fail_memory(error);
    struct part part = {TAKE(prose), TAKE(block), line, code.may_fail};
    buffer_append(&document->parts, &part, sizeof part);
    return CELLKEEP_OK;
}

static size_t count_notices(const cellkeep_document *document)
{
    return document->notices.size / sizeof(struct notice);
}

void document_add_notice(cellkeep_document *document, size_t line, const char *format, ...)
{
    size_t count = count_notices(document);
    if (count > MAX_NOTICES)
        return;
    struct notice notice = {line, "more is skipped from here on, with no further notice"};
    if (count < MAX_NOTICES) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(notice.text, sizeof notice.text, format, arguments);
        va_end(arguments);
    }
    buffer_append(&document->notices, &notice, sizeof notice);
}

cellkeep_status document_set_kernel(cellkeep_document *document, const char *name,
                                    const char *language, cellkeep_error **error)
{
    language_from_tag(document->language, language);
    return name && *name && !(document->kernel = strdup(name)) ? fail_memory(error) : CELLKEEP_OK;
}

static cellkeep_format settle_format(cellkeep_format format, const char *language, const char *text)
{
    if (format == CELLKEEP_FORMAT_DETECT && !markdown_has_fence(language, text))
        return CELLKEEP_FORMAT_SCRIPT;
    if (format == CELLKEEP_FORMAT_DETECT || format == CELLKEEP_FORMAT_MARKDOWN)
        return markdown_is_quarto(text) ? CELLKEEP_FORMAT_QUARTO : CELLKEEP_FORMAT_MARKDOWN;
    return format;
}

static cellkeep_status read_document(cellkeep_document *document, cellkeep_format format,
                                     const char *language, const char *text, size_t size,
                                     cellkeep_error **error)
{
    TRY(source_check(&text, &size, error));
    AUTO_BUFFER lines = BUFFER(size);
    source_unify_lines(&lines, text, size);
    if (lines.failed)
        return fail_memory(error);
    switch (document->format = settle_format(format, language, buffer_text(&lines))) {
    case CELLKEEP_FORMAT_MARKDOWN:
    case CELLKEEP_FORMAT_QUARTO:
        TRY(markdown_read(document, language, buffer_text(&lines), error));
        break;
    case CELLKEEP_FORMAT_SCRIPT:
        TRY(script_read(document, language, buffer_text(&lines), error));
        break;
    default:
        return fail(error, CELLKEEP_INVALID, "this version has no format number %d", (int)format);
    }
    return document->prose.failed || document->notices.failed ? fail_memory(error) : CELLKEEP_OK;
}

cellkeep_document *cellkeep_document_parse(cellkeep_format format, const char *language,
                                           const char *text, size_t size, cellkeep_error **error)
{
    AUTO(cellkeep_document) *document = malloc(sizeof *document);
    if (!document)
        return fail_memory(error), NULL;
    *document = (cellkeep_document){
        .parts = BUFFER(2 * GIB), .prose = BUFFER(2 * GIB), .notices = BUFFER(GIB)};
    return read_document(document, format, language, text, size, error) ? NULL : TAKE(document);
}

const cellkeep_block *cellkeep_document_block(const cellkeep_document *document, size_t index)
{
    return part_at(document, index).block;
}

size_t cellkeep_document_line(const cellkeep_document *document, size_t index)
{
    return part_at(document, index).line;
}

const char *cellkeep_document_prose(const cellkeep_document *document, size_t index)
{
    return index == cellkeep_document_count(document) ? buffer_text(&document->prose)
                                                      : part_at(document, index).prose;
}

bool cellkeep_document_may_fail(const cellkeep_document *document, size_t index)
{
    return part_at(document, index).may_fail;
}

const char *cellkeep_document_notice(const cellkeep_document *document, size_t index, size_t *line)
{
    if (index >= count_notices(document))
        return NULL;
    const struct notice *notice = (const struct notice *)document->notices.data + index;
    if (line)
        *line = notice->line;
    return notice->text;
}

cellkeep_format cellkeep_document_format(const cellkeep_document *document)
{
    return document->format;
}

const char *cellkeep_document_kernel(const cellkeep_document *document)
{
    return document->kernel;
}

const char *cellkeep_document_language(const cellkeep_document *document)
{
    return *document->language ? document->language : NULL;
}

#include "formats/document.h"

#include "formats/source.h"
#include "support/handles.h"
#include "support/text.h"

struct part {
    char *prose;
    cellkeep_block *block;
    size_t line;
};

struct cellkeep_document {
    struct buffer parts;
    /* What follows the last block. */
    struct buffer prose;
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
    free(document);
}

void document_add_prose(cellkeep_document *document, const char *start, const char *end)
{
    source_trim(&start, &end);
    if (start < end && document->prose.size)
        buffer_add(&document->prose, "\n\n");
    buffer_append(&document->prose, start, (size_t)(end - start));
}

cellkeep_status document_add_block(cellkeep_document *document, const char *language,
                                   const char *start, const char *end, size_t line,
                                   cellkeep_error **error)
{
    const char *code = start;
    source_trim(&code, &end);
    if (code == end)
        return CELLKEEP_OK;
    line += source_count_newlines(start, (size_t)(code - start));
    AUTO(cellkeep_error) *cause = NULL;
    AUTO(cellkeep_block) *block = cellkeep_block_new(language, code, (size_t)(end - code), &cause);
    if (!block)
        return fail(error, cellkeep_error_status(cause), "line %zu: %s", line,
                    cellkeep_error_message(cause));
    AUTO_FREE char *prose = buffer_take(&document->prose);
    if (!prose || !buffer_reserve(&document->parts, sizeof(struct part)))
        return fail_memory(error);
    struct part part = {TAKE(prose), TAKE(block), line};
    buffer_append(&document->parts, &part, sizeof part);
    return CELLKEEP_OK;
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
    switch (format) {
    case CELLKEEP_FORMAT_MARKDOWN:
        return markdown_read(document, language, buffer_text(&lines), error);
    case CELLKEEP_FORMAT_SCRIPT:
        return script_read(document, language, buffer_text(&lines), error);
    }
    return fail(error, CELLKEEP_INVALID, "this version has no format number %d", (int)format);
}

cellkeep_document *cellkeep_document_parse(cellkeep_format format, const char *language,
                                           const char *text, size_t size, cellkeep_error **error)
{
    AUTO(cellkeep_document) *document = malloc(sizeof *document);
    if (!document)
        return fail_memory(error), NULL;
    *document = (cellkeep_document){.parts = BUFFER(2 * GIB), .prose = BUFFER(2 * GIB)};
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

#include "formats/document.h"
#include "formats/source.h"
#include "support/text.h"

#include <cmark.h>

struct reader {
    cellkeep_document *document;
    const char *language;
    /* Code blocks come in order, so one pass over the text finds the lines of all. */
    const char *line;
    size_t line_number;
    const char *prose;
};

static const char *seek_line(struct reader *reader, size_t number)
{
    for (; reader->line_number < number && *reader->line; reader->line_number++)
        reader->line = source_next_line(reader->line);
    return reader->line;
}

/* libcmark does not say whether a block was fenced or indented, nor whether it was closed. */
static const char *find_fence(const char *line)
{
    const char *fence = line + strcspn(line, "`~\n");
    return text_starts(fence, "```") || text_starts(fence, "~~~") ? fence : NULL;
}

static bool is_indented_code(const char *fence, const char *code)
{
    /* A line that repeats a bare fence would have closed it, so here it is the code itself. */
    const char *own = find_fence(code);
    size_t size = strcspn(fence, "\n");
    return own && strcspn(own, "\n") == size && strncmp(own, fence, size) == 0;
}

static cellkeep_status read_code_block(struct reader *reader, cmark_node *node,
                                       cellkeep_error **error)
{
    const char *code = cmark_node_get_literal(node), *tag = cmark_node_get_fence_info(node);
    size_t first = (size_t)cmark_node_get_start_line(node), size = strlen(code);
    const char *opening = seek_line(reader, first), *fence = find_fence(opening);
    if (!fence || (!*tag && is_indented_code(fence, code)))
        return CELLKEEP_OK;

    const char *language = *tag ? tag : reader->language;
    size_t last = first + source_count_newlines(code, size) + 1;
    const char *closing = seek_line(reader, last);
    const char *mark = closing + strspn(closing, " \t>");
    if (strncmp(mark, fence, 3) != 0 || mark[strspn(mark, "`~ \t")] > '\n') {
        if (!language)
            return CELLKEEP_OK;
        return fail(error, CELLKEEP_INVALID,
                    "the fence on line %zu is never closed, so its code may be cut short", first);
    }
    if (reader->prose < opening)
        document_add_prose(reader->document, reader->prose, opening);
    reader->prose = source_next_line(closing);
    return document_add_block(reader->document, language, code, code + size, first + 1, error);
}

cellkeep_status markdown_read(cellkeep_document *document, const char *language, const char *text,
                              cellkeep_error **error)
{
    struct reader reader = {document, language, .line = text, .line_number = 1, .prose = text};
    size_t size = strlen(text);
    cmark_node *root = cmark_parse_document(text, size, CMARK_OPT_DEFAULT);
    cmark_iter *walk = cmark_iter_new(root);
    cellkeep_status status = CELLKEEP_OK;
    while (!status && cmark_iter_next(walk) != CMARK_EVENT_DONE)
        if (cmark_node_get_type(cmark_iter_get_node(walk)) == CMARK_NODE_CODE_BLOCK)
            status = read_code_block(&reader, cmark_iter_get_node(walk), error);
    cmark_iter_free(walk);
    cmark_node_free(root);
    document_add_prose(document, reader.prose, text + size);
    return status;
}

/* What the tests of Markdown, Quarto and scripts share. */
#pragma once

#include "support/handles.h"
#include "tests/harness/check.h"

#define MARKDOWN CELLKEEP_FORMAT_MARKDOWN
#define SCRIPT CELLKEEP_FORMAT_SCRIPT
#define QUARTO CELLKEEP_FORMAT_QUARTO
#define DETECT CELLKEEP_FORMAT_DETECT

/* `expected` has "LANGUAGE@LINE:CODE|" for each block, with "?" before one that may fail, and then
 * "!LINE" for each notice. */
static inline void assert_blocks(cellkeep_format format, const char *language, const char *text,
                                 const char *expected)
{
    AUTO(cellkeep_error) *error = NULL;
    AUTO(cellkeep_document) *document =
        cellkeep_document_parse(format, language, text, strlen(text), &error);
    assert_string_equal(document ? "" : cellkeep_error_message(error), "");
    AUTO_BUFFER found = BUFFER(MIB);
    const cellkeep_block *block;
    for (size_t i = 0; (block = cellkeep_document_block(document, i)); i++)
        buffer_printf(&found, "%s%s@%zu:%s|", cellkeep_document_may_fail(document, i) ? "?" : "",
                      cellkeep_block_language(block) ? cellkeep_block_language(block) : "",
                      cellkeep_document_line(document, i), cellkeep_block_code(block, NULL));
    for (size_t i = 0, line; cellkeep_document_notice(document, i, &line); i++)
        buffer_printf(&found, "!%zu", line);
    assert_string_equal(buffer_text(&found), expected);
}

static inline void assert_unreadable(cellkeep_format format, const char *text, size_t size,
                                     const char *words)
{
    cellkeep_error **error = new_error();
    assert_null(cellkeep_document_parse(format, NULL, text, size ? size : strlen(text), error));
    assert_error(*error, CELLKEEP_INVALID, words);
}

static inline char *repeated(const char *head, const char *piece, size_t count, const char *tail)
{
    AUTO_BUFFER text = BUFFER(GIB);
    buffer_add(&text, head);
    while (count--)
        buffer_add(&text, piece);
    buffer_add(&text, tail);
    return buffer_take(&text);
}

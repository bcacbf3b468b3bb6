/* Documents give the same blocks when Windows has saved them, or else a message. */
#include "support/handles.h"
#include "tests/fuzz/fuzz.h"

static void list_blocks(struct buffer *list, cellkeep_format format, const char *data, size_t size)
{
    AUTO(cellkeep_error) *error = NULL;
    AUTO(cellkeep_document) *document = cellkeep_document_parse(format, NULL, data, size, &error);
    REQUIRE(document || *cellkeep_error_message(error));
    buffer_add(list, document ? "read" : "refused");
    for (size_t i = 0, previous = 0; document && i <= cellkeep_document_count(document); i++) {
        const char *prose = cellkeep_document_prose(document, i);
        REQUIRE(!text_find_invalid(prose, strlen(prose)));
        buffer_add(list, prose);
        const cellkeep_block *block = cellkeep_document_block(document, i);
        if (!block)
            break;
        size_t code_size, line = cellkeep_document_line(document, i);
        const char *code = cellkeep_block_code(block, &code_size);
        const char *language = cellkeep_block_language(block);
        REQUIRE(code_size && line > previous);
        buffer_printf(list, "<%zu %s>", line, language ? language : "");
        buffer_append(list, code, code_size);
        previous = line;
    }
    const char *notice;
    for (size_t i = 0, line; document && (notice = cellkeep_document_notice(document, i, &line));
         i++) {
        REQUIRE(line && *notice && !text_find_invalid(notice, strlen(notice)));
        buffer_printf(list, "<%zu %s>", line, notice);
    }
}

void fuzz(const char *data, size_t size)
{
    AUTO_BUFFER windows = BUFFER(GIB);
    buffer_add(&windows, BYTE_ORDER_MARK);
    for (size_t i = 0; i < size; i++) {
        buffer_add(&windows, data[i] == '\n' ? "\r" : "");
        buffer_append(&windows, &data[i], 1);
    }
    bool comparable = !memchr(data, '\r', size) && !text_find_invalid(data, size) &&
                      !memmem(data, size, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK));
    const cellkeep_format formats[] = {CELLKEEP_FORMAT_MARKDOWN, CELLKEEP_FORMAT_SCRIPT,
                                       CELLKEEP_FORMAT_QUARTO, CELLKEEP_FORMAT_DETECT};
    for (size_t i = 0; i < COUNT(formats); i++) {
        AUTO_BUFFER plain = BUFFER(GIB);
        AUTO_BUFFER saved = BUFFER(GIB);
        list_blocks(&plain, formats[i], data, size);
        list_blocks(&saved, formats[i], windows.data, windows.size);
        REQUIRE(!comparable || same_bytes(&plain, &saved));
    }
}

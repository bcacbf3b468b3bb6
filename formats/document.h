/* What the readers of Markdown and of scripts fill a document with. */
#pragma once

#include "support/error.h"

/* Adds the code from `start` to `end`, which begins on `line`, unless it is blank. */
cellkeep_status document_add_block(cellkeep_document *document, const char *language,
                                   const char *start, const char *end, size_t line,
                                   cellkeep_error **error);
/* Adds to the prose that comes before the next block. */
void document_add_prose(cellkeep_document *document, const char *start, const char *end);

/* Both take text whose lines end in "\n". */
cellkeep_status markdown_read(cellkeep_document *document, const char *language, const char *text,
                              cellkeep_error **error);
cellkeep_status script_read(cellkeep_document *document, const char *language, const char *text,
                            cellkeep_error **error);

/* What the readers of Markdown and of scripts fill a document with. */
#pragma once

#include "executors/model/block.h"
#include "support/error.h"

struct code {
    const char *start, *end;
    /* Where it begins. */
    size_t line;
    char language[LANGUAGE_SIZE];
    bool may_fail;
};

/* Blank code is left out. */
cellkeep_status document_add_block(cellkeep_document *document, struct code code,
                                   cellkeep_error **error);
/* Adds to the prose that comes before the next block. */
void document_add_prose(cellkeep_document *document, const char *start, const char *end);
/* Tells of something that is left out. A failure to do so fails the document, in the end. */
PRINTF(3)
void document_add_notice(cellkeep_document *document, size_t line, const char *format, ...);
/* What the document asks to be run in. Either may be NULL. */
cellkeep_status document_set_kernel(cellkeep_document *document, const char *name,
                                    const char *language, cellkeep_error **error);

/* All these take text whose lines end in "\n". */
cellkeep_status markdown_read(cellkeep_document *document, const char *language, const char *text,
                              cellkeep_error **error);
/* Whether Markdown has both front matter and a chunk. */
bool markdown_is_quarto(const char *text);
/* Whether there is a fence that is not just part of a string or comment in `language`. */
bool markdown_has_fence(const char *language, const char *text);
cellkeep_status script_read(cellkeep_document *document, const char *language, const char *text,
                            cellkeep_error **error);

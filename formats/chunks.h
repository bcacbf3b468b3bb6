/* The rules by which Quarto and R Markdown run a chunk, a fence tagged like {r, eval=FALSE}. */
#pragma once

#include "formats/document.h"

#include <jansson.h>

/* What the document says of all its chunks. */
struct chunk_rules {
    /* `eval` and `error`, for chunks that have none of their own. */
    json_t *defaults;
    /* Why no chunk runs from here on, or NULL. */
    const char *stopped;
};

/* `front_matter` may be NULL. */
cellkeep_status chunk_rules_begin(struct chunk_rules *rules, json_t *front_matter,
                                  cellkeep_error **error);
void chunk_rules_free(struct chunk_rules *rules);

/* Where the language is in a chunk's tag. NULL for any other tag. */
const char *chunk_language(const char *tag);
/* Applies a chunk's options to its code, which begins on the line after its tag. If it must not
 * run, the document gets a notice and `code->start` becomes NULL. */
cellkeep_status chunk_apply(cellkeep_document *document, struct chunk_rules *rules, const char *tag,
                            struct code *code, cellkeep_error **error);

/* What jupytext adds to a script: a header, options on the markers, and commented magics. */
#pragma once

#include "formats/document.h"

struct jupytext {
    /* Without a header, a comment such as "# rm -r build" must stay a comment. */
    bool has_header;
    bool comments_magics;
    bool has_told_of_magics;
};

/* If the script has a header, moves `*text` and `*line` past it. */
cellkeep_status jupytext_read_header(cellkeep_document *document, struct jupytext *jupytext,
                                     const char **text, size_t *line, cellkeep_error **error);
/* Adds a cell as its notebook would have it. `marker` is the line above the code, or NULL. */
cellkeep_status jupytext_add_cell(cellkeep_document *document, struct jupytext *jupytext,
                                  const char *marker, struct code code, cellkeep_error **error);

#include "formats/document.h"
#include "formats/jupytext.h"
#include "formats/quoting.h"
#include "formats/source.h"
#include "support/text.h"

enum cell_kind {
    NO_MARKER,
    CODE,
    PROSE,
    RAW,
};

static enum cell_kind read_marker(const char *line)
{
    if (*line != '#')
        return NO_MARKER;
    const char *signs = line + 1 + strspn(line + 1, " \t");
    const char *title = signs + strspn(signs, "%");
    /* "# %%time" is a cell magic that has been commented out. */
    if (title - signs < 2 || !strchr(" \t\n[", *title))
        return NO_MARKER;
    if (source_find_in_line(title, "[markdown]") || source_find_in_line(title, "[md]"))
        return PROSE;
    return source_find_in_line(title, "[raw]") ? RAW : CODE;
}

static cellkeep_status add_comment_as_prose(cellkeep_document *document, const char *start,
                                            const char *end, cellkeep_error **error)
{
    AUTO_BUFFER prose = BUFFER((size_t)(end - start));
    source_uncomment(&prose, start, end);
    document_add_prose(document, buffer_text(&prose), buffer_text(&prose) + prose.size);
    return prose.failed ? fail_memory(error) : CELLKEEP_OK;
}

cellkeep_status script_read(cellkeep_document *document, const char *language, const char *text,
                            cellkeep_error **error)
{
    struct jupytext jupytext;
    struct code cell = {text, .line = 1};
    language_from_tag(cell.language, language);
    TRY(jupytext_read_header(document, &jupytext, &cell.start, &cell.line, error));
    struct quoting quoting = quoting_begin(language);
    enum cell_kind kind = CODE;
    const char *marker = NULL;
    size_t number = cell.line;
    for (const char *line = cell.start;; line = source_next_line(line), number++) {
        enum cell_kind next = quoting.closer ? NO_MARKER : read_marker(line);
        if (*line && next == NO_MARKER) {
            if (kind == CODE && quoting.is_python)
                quoting_follow(&quoting, line);
            continue;
        }
        cell.end = line;
        if (kind == CODE)
            TRY(jupytext_add_cell(document, &jupytext, marker, cell, error));
        else if (kind == PROSE)
            TRY(add_comment_as_prose(document, cell.start, cell.end, error));
        if (!*line)
            return CELLKEEP_OK;
        kind = next;
        marker = line;
        cell.start = source_next_line(line);
        cell.line = number + 1;
    }
}

#include "executors/model/block.h"
#include "formats/document.h"
#include "formats/source.h"
#include "support/text.h"

enum cell_kind {
    NO_MARKER,
    CODE,
    PROSE,
    RAW,
};

static bool line_has(const char *line, const char *word)
{
    return memmem(line, strcspn(line, "\n"), word, strlen(word));
}

static enum cell_kind read_marker(const char *line)
{
    if (*line != '#')
        return NO_MARKER;
    const char *signs = line + 1 + strspn(line + 1, " \t");
    const char *title = signs + strspn(signs, "%");
    /* "# %%time" is a cell magic that has been commented out. */
    if (title - signs < 2 || !strchr(" \t\n[", *title))
        return NO_MARKER;
    if (line_has(title, "[markdown]") || line_has(title, "[md]"))
        return PROSE;
    return line_has(title, "[raw]") ? RAW : CODE;
}

/* Follows Python's strings through a line. Takes and returns the triple quote that is open. */
static const char *follow_strings(const char *at, const char *open)
{
    char quote = 0;
    for (; *at && *at != '\n'; at++) {
        if (*at == '\\' && at[1] && at[1] != '\n') {
            at++;
        } else if (open) {
            if (text_starts(at, open)) {
                open = NULL;
                at += 2;
            }
        } else if (quote) {
            quote = *at == quote ? '\0' : quote;
        } else if (*at == '#') {
            break;
        } else if (text_starts(at, "'''") || text_starts(at, "\"\"\"")) {
            open = *at == '"' ? "\"\"\"" : "'''";
            at += 2;
        } else if (*at == '"' || *at == '\'') {
            quote = *at;
        }
    }
    return open;
}

static void add_comment_as_prose(cellkeep_document *document, const char *line, const char *end)
{
    AUTO_BUFFER prose = BUFFER((size_t)(end - line));
    for (const char *next; line < end; line = next) {
        next = source_next_line(line);
        line += text_starts(line, "# ") ? 2 : *line == '#';
        buffer_append(&prose, line, (size_t)(next - line));
    }
    document_add_prose(document, buffer_text(&prose), buffer_text(&prose) + prose.size);
}

cellkeep_status script_read(cellkeep_document *document, const char *language, const char *text,
                            cellkeep_error **error)
{
    char name[LANGUAGE_SIZE];
    language_from_tag(name, language);
    bool is_python = !*name || text_equals(name, "python");
    enum cell_kind kind = CODE;
    const char *cell = text, *open_string = NULL;
    size_t cell_line = 1, number = 1;
    for (const char *line = text;; line = source_next_line(line), number++) {
        enum cell_kind next = open_string ? NO_MARKER : read_marker(line);
        if (*line && next == NO_MARKER) {
            open_string = is_python && kind == CODE ? follow_strings(line, open_string) : NULL;
            continue;
        }
        if (kind == CODE)
            TRY(document_add_block(document, language, cell, line, cell_line, error));
        else if (kind == PROSE)
            add_comment_as_prose(document, cell, line);
        if (!*line)
            return CELLKEEP_OK;
        kind = next;
        cell = source_next_line(line);
        cell_line = number + 1;
    }
}

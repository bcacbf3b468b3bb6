#include "formats/notebook/statements.h"

#include "formats/source.h"
#include "support/escape.h"
#include "support/json.h"
#include "support/text.h"

#include <ctype.h>

static void add_without_colours(struct buffer *out, const char *text)
{
    struct escape escape = {0};
    for (const char *end = text + strlen(text); text < end;) {
        if (escape_claims(&escape, *text))
            text += escape_read(&escape, text, (size_t)(end - text)).size;
        else
            buffer_append(out, text++, 1);
    }
}

/* The number in a frame's line "----> 3 code", or 0. */
static size_t marked_line(const char *frame)
{
    for (const char *line = frame; *line; line = source_next_line(line))
        if (line[strspn(line, "-")] == '>')
            return strtoul(line + strspn(line, "-") + 1, NULL, 10);
    return 0;
}

/* Of a chain of exceptions the interrupt is the last, and the cell is its first frame. */
static size_t interrupted_line(const json_t *outputs)
{
    size_t index, line = 0;
    const json_t *output;
    json_array_foreach(outputs, index, output) {
        if (!text_among(json_text_or(output, "ename", NULL), "KeyboardInterrupt CancelledError"))
            continue;
        const json_t *traceback = json_object_get(output, "traceback");
        bool follows_heading = false;
        for (size_t i = 0; i < json_array_size(traceback); i++) {
            AUTO_BUFFER entry = BUFFER(MIB);
            add_without_colours(&entry, json_string_value(json_array_get(traceback, i)));
            if (follows_heading)
                line = marked_line(buffer_text(&entry));
            follows_heading = text_ends(buffer_text(&entry), "Traceback (most recent call last)");
        }
    }
    return line;
}

static const char *skip_string(const char *at)
{
    const char *opening = at;
    size_t quotes = at[1] == *at && at[2] == *at ? 3 : 1;
    for (at += quotes; *at && (quotes == 3 || *at != '\n'); at += *at == '\\' && at[1] ? 2 : 1)
        if (strncmp(at, opening, quotes) == 0)
            return at + quotes;
    return at;
}

/* Past the line that begins here, and those that brackets, strings and backslashes join to it. */
static const char *skip_logical_line(const char *at)
{
    at += strspn(at, " \t");
    bool is_magic = *at == '!' || *at == '%';
    for (int depth = 0; *at && (*at != '\n' || depth > 0);) {
        if (*at == '\\' && at[1]) {
            at += 2;
        } else if (is_magic) {
            at++;
        } else if (*at == '#') {
            at += strcspn(at, "\n");
        } else if (*at == '"' || *at == '\'') {
            at = skip_string(at);
        } else {
            depth += (strchr("([{", *at) != NULL) - (strchr(")]}", *at) != NULL);
            at++;
        }
    }
    return *at ? at + 1 : at;
}

static bool continues_statement(const char *line)
{
    static const char *const clauses[] = {"else", "elif", "except", "finally"};
    for (size_t i = 0; i < COUNT(clauses); i++) {
        if (!text_starts(line, clauses[i]))
            continue;
        unsigned char next = (unsigned char)line[strlen(clauses[i])];
        return next < 0x80 && !isalnum(next) && next != '_';
    }
    return *line == ' ' || *line == '\t';
}

size_t statements_finished(const char *code, const json_t *outputs)
{
    size_t number = interrupted_line(outputs);
    /* IPython counts from the first line that is not blank. */
    const char *line = code;
    while (line[strspn(line, " \t")] == '\n')
        line = source_next_line(line);
    const char *stop = line;
    for (; number > 1 && *stop; number--)
        stop = source_next_line(stop);

    const char *finished = code, *last_end = code;
    bool is_decorated = false;
    for (const char *next; *line && line <= stop; line = next) {
        next = skip_logical_line(line);
        if (strchr("#\n", line[strspn(line, " \t")]))
            continue;
        if (!is_decorated && !continues_statement(line))
            finished = last_end;
        is_decorated = *line == '@';
        last_end = next - 1;
    }
    return (size_t)(finished - code);
}

#include "formats/notebook/statements.h"

#include "formats/source.h"
#include "support/escape.h"
#include "support/json.h"
#include "support/text.h"

#include <ctype.h>

void add_without_colours(struct buffer *out, const char *text)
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

/* Of a chain of exceptions the last one counts, and the cell is its first frame. */
static void add_outermost_frame(struct buffer *frame, const json_t *error)
{
    const json_t *traceback = json_object_get(error, "traceback");
    bool follows_heading = false;
    for (size_t i = 0; i < json_array_size(traceback); i++) {
        AUTO_BUFFER entry = BUFFER(MIB);
        add_without_colours(&entry, json_string_value(json_array_get(traceback, i)));
        if (follows_heading)
            buffer_splice(frame, 0, frame->size, buffer_text(&entry), entry.size);
        follows_heading = text_ends(buffer_text(&entry), "Traceback (most recent call last)");
    }
}

static size_t interrupted_line(const json_t *outputs)
{
    AUTO_BUFFER frame = BUFFER(MIB);
    size_t index;
    const json_t *output;
    json_array_foreach(outputs, index, output)
        if (text_among(json_text_or(output, "ename", NULL), "KeyboardInterrupt CancelledError"))
            add_outermost_frame(&frame, output);
    return marked_line(buffer_text(&frame));
}

/* 0 unless there is one error, and it points at a cell. */
static size_t failed_line(const json_t *outputs)
{
    AUTO_BUFFER frame = BUFFER(MIB);
    size_t index, errors = 0;
    const json_t *output;
    json_array_foreach(outputs, index, output) {
        errors += json_object_get(output, "traceback") != NULL;
        add_outermost_frame(&frame, output);
    }
    return errors == 1 && text_starts(buffer_text(&frame), "Cell In") ? marked_line(frame.data) : 0;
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

/* IPython counts from the first line that is not blank. */
static const char *find_line(const char *code, size_t number)
{
    while (code[strspn(code, " \t")] == '\n')
        code = source_next_line(code);
    for (; number > 1 && *code; number--)
        code = source_next_line(code);
    return code;
}

size_t statements_begun(const char *code, const json_t *outputs)
{
    size_t number = failed_line(outputs);
    const char *line = find_line(code, 1), *stop = find_line(code, number);
    /* IPython rewrites such cells, and then its lines are not these. */
    if (!number || text_starts(line, "%%") || (strstr(code, "\\\n") && strpbrk(code, "!%")))
        return strlen(code);
    for (bool is_decorated = false; *line; line = skip_logical_line(line)) {
        if (strchr("#\n", line[strspn(line, " \t")]))
            continue;
        if (line > stop && !is_decorated && !continues_statement(line))
            break;
        is_decorated = *line == '@';
    }
    return (size_t)(line - code);
}

size_t statements_finished(const char *code, const json_t *outputs)
{
    const char *line = find_line(code, 1), *stop = find_line(code, interrupted_line(outputs));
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

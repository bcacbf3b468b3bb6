#include "servers/mcp/lines.h"

#include <string.h>

static void outline_byte(struct lines *lines, char byte)
{
    bool was_outside = lines->depth <= 1;
    if (lines->escaped)
        lines->escaped = false;
    else if (byte == '"')
        lines->in_string = !lines->in_string;
    else if (lines->in_string)
        lines->escaped = byte == '\\';
    else if (byte == '{' || byte == '[')
        lines->depth++;
    else if ((byte == '}' || byte == ']') && lines->depth)
        lines->depth--;
    if (was_outside || lines->depth <= 1)
        buffer_append(&lines->outline, &byte, 1);
}

size_t lines_feed(struct lines *lines, const char *data, size_t size)
{
    const char *newline = memchr(data, '\n', size);
    size_t taken = newline ? (size_t)(newline - data) : size;
    for (size_t i = 0; i < taken && !lines->outline.failed; i++)
        outline_byte(lines, data[i]);
    if (!lines->text.failed)
        buffer_append(&lines->text, data, taken);
    lines->complete = newline;
    return taken + lines->complete;
}

struct lines lines_take(struct lines *lines)
{
    struct lines line = *lines;
    *lines = LINES(line.text.ceiling);
    return line;
}

void lines_free(struct lines *lines)
{
    buffer_free(&lines->text);
    buffer_free(&lines->outline);
}

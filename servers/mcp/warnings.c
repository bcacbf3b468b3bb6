/* A warning is "FILE:LINE: SomeWarning: MESSAGE", whose message may go on for lines, and then as a
 * rule its line of source, indented by two spaces. */
#include "servers/mcp/warnings.h"

#include "servers/mcp/remarks.h"
#include "support/text.h"

#include <ctype.h>
#include <stdint.h>

#define MARK "Warning: "
#define MAX_LINES 20
#define MAX_HEARD 256
#define MAX_MESSAGE (4 * KIB)
#define MAX_NAMED 3
#define NAMED_CHARACTERS 70

struct warning {
    /* From the category to the message's end: the same wherever it is raised. */
    const char *message;
    size_t size;
    const char *end;
};

static bool has(const json_t *set, const char *text, size_t size)
{
    AUTO_FREE char *key = strndup(text, size);
    return json_object_get(set, key);
}

/* The sets are objects, which count how often each text was added. */
static void add(json_t *set, const char *text, size_t size)
{
    AUTO_FREE char *key = strndup(text, size);
    json_object_set_new(set, key, json_integer(json_integer_value(json_object_get(set, key)) + 1));
}

static size_t line_size(const char *line, const char *end)
{
    const char *newline = memchr(line, '\n', (size_t)(end - line));
    return (size_t)((newline ? newline : end) - line);
}

static const char *next_line(const char *line, const char *end)
{
    line += line_size(line, end);
    return line + (line < end);
}

static json_t *lines_of_stderr(const json_t *outputs)
{
    json_t *lines = json_object();
    size_t index;
    const json_t *output;
    json_array_foreach(outputs, index, output) {
        if (!text_equals(json_text_or(output, "name", NULL), "stderr"))
            continue;
        const char *line = json_text_or(output, "text", ""), *end = line + strlen(line);
        for (; line < end; line = next_line(line, end))
            add(lines, line, line_size(line, end));
    }
    return lines;
}

/* NULL unless the line begins a warning. */
static const char *find_category(const char *line, const char *end)
{
    const char *start = memmem(line, line_size(line, end), MARK, strlen(MARK));
    while (start && start > line && (isalnum((unsigned char)start[-1]) || start[-1] == '_'))
        start--;
    return start && start - line > 3 && text_starts(start - 2, ": ") &&
                   isdigit((unsigned char)start[-3])
               ? start
               : NULL;
}

static bool read_warning(struct warning *warning, const char *line, const char *end,
                         const json_t *of_stderr)
{
    const char *message = find_category(line, end);
    if (!message || !has(of_stderr, line, line_size(line, end)))
        return false;
    *warning = (struct warning){message, line_size(message, end), next_line(line, end)};
    line = warning->end;
    for (int count = 0; count < MAX_LINES && line < end; count++, line = next_line(line, end)) {
        if (!has(of_stderr, line, line_size(line, end)) || find_category(line, end))
            break;
        if (text_starts(line, "  ") && line[2] != ' ') {
            warning->size = (size_t)(line - 1 - message);
            warning->end = next_line(line, end);
            break;
        }
    }
    return warning->size <= MAX_MESSAGE;
}

static void remark_on_repeats(struct buffer *remarks, json_t *repeats)
{
    size_t named = 0;
    const char *message;
    const json_t *count;
    json_object_foreach(repeats, message, count) {
        if (named++ == MAX_NAMED) {
            remarks_add(remarks, "%zu other warnings again", json_object_size(repeats) - MAX_NAMED);
            break;
        }
        size_t size = text_skip_characters(message, strlen(message), NAMED_CHARACTERS);
        remarks_add(remarks, "again (%lld×) \"%.*s%s\"", json_integer_value(count), (int)size,
                    message, message[size] ? "..." : "");
    }
}

void warnings_fold(struct buffer *text, const json_t *outputs, json_t *heard,
                   struct buffer *remarks)
{
    const char *line = buffer_text(text), *end = line + text->size;
    if (!heard || !memmem(line, text->size, MARK, strlen(MARK)))
        return;
    json_auto_t *of_stderr = lines_of_stderr(outputs), *repeats = json_object();
    AUTO_BUFFER kept = BUFFER(SIZE_MAX / 4);
    for (const char *next; line < end; line = next) {
        struct warning warning;
        bool is_warning = read_warning(&warning, line, end, of_stderr);
        next = is_warning ? warning.end : next_line(line, end);
        if (is_warning && has(heard, warning.message, warning.size)) {
            add(repeats, warning.message, warning.size);
            continue;
        }
        buffer_append(&kept, line, (size_t)(next - line));
        if (is_warning && json_object_size(heard) == MAX_HEARD)
            json_object_clear(heard);
        if (is_warning)
            add(heard, warning.message, warning.size);
    }
    if (kept.failed)
        return;
    buffer_resize(text, 0);
    buffer_append(text, buffer_text(&kept), kept.size);
    remark_on_repeats(remarks, repeats);
}

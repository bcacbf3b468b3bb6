#include "formats/source.h"

#include "support/text.h"

#include <strings.h>

cellkeep_status source_check(const char **text, size_t *size, cellkeep_error **error)
{
    if (*size > CELLKEEP_MAX_DOCUMENT_SIZE)
        return fail(error, CELLKEEP_INVALID, "the text is over the limit of %zu MiB",
                    CELLKEEP_MAX_DOCUMENT_SIZE / MIB);
    if (!*size)
        *text = "";
    const char *bad = text_find_invalid(*text, *size);
    if (bad || (bad = memchr(*text, '\0', *size)))
        return fail(error, CELLKEEP_INVALID,
                    "line %zu is not UTF-8 text (byte 0x%02X); save the file as UTF-8",
                    1 + source_count_newlines(*text, (size_t)(bad - *text)), (unsigned char)*bad);
    size_t mark = strlen(BYTE_ORDER_MARK);
    while (*size >= mark && memcmp(*text, BYTE_ORDER_MARK, mark) == 0) {
        *text += mark;
        *size -= mark;
    }
    return CELLKEEP_OK;
}

void source_unify_lines(struct buffer *out, const char *text, size_t size)
{
    const char *end = text + size;
    for (const char *cut; (cut = memchr(text, '\r', (size_t)(end - text))); text = cut + 1) {
        buffer_append(out, text, (size_t)(cut - text));
        if (cut + 1 == end || cut[1] != '\n')
            buffer_add(out, "\n");
    }
    buffer_append(out, text, (size_t)(end - text));
}

const char *source_next_line(const char *line)
{
    const char *end = strchrnul(line, '\n');
    return *end ? end + 1 : end;
}

size_t source_count_newlines(const char *text, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += text[i] == '\n';
    return count;
}

static bool is_space(char character)
{
    return character == ' ' || character == '\t' || character == '\n';
}

void source_trim(const char **start, const char **end)
{
    const char *last = *end;
    for (; last > *start && is_space(last[-1]); last--)
        if (last[-1] == '\n')
            *end = last - 1;
    if (last == *start)
        *end = *start;
    for (const char *at = *start; at < *end && is_space(*at); at++)
        if (*at == '\n')
            *start = at + 1;
}

bool source_is_one_of(const char *at, const char *set)
{
    return *at && strchr(set, *at);
}

bool source_is_among(const char *word, size_t size, const char *words)
{
    for (size_t own; *words; words += own + (words[own] == ' '))
        if ((own = strcspn(words, " ")) == size && strncasecmp(words, word, size) == 0)
            return true;
    return false;
}

const char *source_find_in_line(const char *at, const char *word)
{
    return memmem(at, strcspn(at, "\n"), word, strlen(word));
}

const char *source_skip_value(const char *at, const char *end, const char *stops)
{
    size_t depth = 0;
    /* The quote that is open. */
    char closer = 0;
    for (; at < end; at++) {
        if (closer) {
            if (*at == '\\' && at + 1 < end)
                at++;
            else if (*at == closer)
                closer = 0;
        } else if (!depth && (source_is_one_of(at, stops) || source_is_one_of(at, ")]}"))) {
            break;
        } else if (source_is_one_of(at, "\"'`")) {
            closer = *at;
        } else if (*at == '#') {
            const char *line_end = memchr(at, '\n', (size_t)(end - at));
            at = (line_end ? line_end : end) - 1;
        } else {
            depth += source_is_one_of(at, "([{");
            depth -= source_is_one_of(at, ")]}");
        }
    }
    return at;
}

void source_uncomment(struct buffer *out, const char *line, const char *end)
{
    for (const char *next; line < end; line = next) {
        next = source_next_line(line);
        line += text_starts(line, "# ") ? 2 : *line == '#';
        buffer_append(out, line, (size_t)(next - line));
    }
}

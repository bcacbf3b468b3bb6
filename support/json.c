#include "support/json.h"

#include "support/json_scan.h"
#include "support/text.h"

#include <ctype.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

#define MARK_SIZE 12
#define MAX_DEPTH 1000
#define MAX_SAFE_DIGITS 18

/* A quote and the mark, which is random so that no text can be mistaken for a number. */
static char opening[1 + MARK_SIZE + 1] = "\"";

static void choose_mark(void)
{
    text_random(opening + 1, MARK_SIZE + 1);
}

static const char *number_mark(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_mark);
    return opening + 1;
}

static const char *skip_digits(const char *at, const char *end)
{
    while (at < end && *at >= '0' && *at <= '9')
        at++;
    return at;
}

static bool has_word(const char *at, const char *end, const char *word)
{
    return (size_t)(end - at) >= strlen(word) && memcmp(at, word, strlen(word)) == 0;
}

/* Returns the end of the JSON number at `start`, or `start`. */
static const char *skip_number(const char *start, const char *end)
{
    const char *digits = start + (start < end && *start == '-');
    const char *at = digits < end && *digits == '0' ? digits + 1 : skip_digits(digits, end);
    if (at == digits)
        return start;
    if (at < end && *at == '.' && skip_digits(at + 1, end) > at + 1)
        at = skip_digits(at + 1, end);
    if (at < end && (*at == 'e' || *at == 'E')) {
        digits = at + 1 + (at + 1 < end && (at[1] == '+' || at[1] == '-'));
        if (skip_digits(digits, end) > digits)
            at = skip_digits(digits, end);
    }
    return at;
}

static const char *skip_non_finite(const char *at, const char *end)
{
    static const char *const words[] = {"NaN", "Infinity", "-Infinity"};
    for (size_t i = 0; i < COUNT(words); i++)
        if (has_word(at, end, words[i]))
            return at + strlen(words[i]);
    return at;
}

static void repair_string(struct buffer *out, const char *at, const char *end, bool is_key)
{
    const char *copied = at, *escape;
    while (at < end && (escape = at = memchr(at, '\\', (size_t)(end - at)))) {
        long character = json_scan_character(&at, end);
        if (character < 0) {
            at += at + 1 < end ? 2 : 1;
        } else if (json_scan_is_surrogate(character) || (character == 0 && is_key)) {
            text_append_valid(out, copied, (size_t)(escape - copied));
            buffer_add(out, "\\ufffd");
            copied = at;
        }
    }
    text_append_valid(out, copied, (size_t)(end - copied));
}

static bool colon_follows(const char *at, const char *end)
{
    while (at < end && isspace((unsigned char)*at))
        at++;
    return at < end && *at == ':';
}

/* Copies the number or single byte at `at`, and returns what follows it. */
static const char *repair_token(struct buffer *out, const char *at, const char *end)
{
    const char *next = skip_number(at, end);
    bool fits = next > at && skip_digits(at + 1, end) >= next && next - at <= MAX_SAFE_DIGITS;
    if (next == at)
        next = skip_non_finite(at, end);
    if (next == at || fits) {
        next += next == at;
        buffer_append(out, at, (size_t)(next - at));
        return next;
    }
    buffer_add(out, "\"");
    buffer_add(out, number_mark());
    buffer_append(out, at, (size_t)(next - at));
    buffer_add(out, "\"");
    return next;
}

static void repair(struct buffer *out, const char *at, const char *end)
{
    for (long depth = 0; at < end;) {
        if (*at == '"') {
            const char *quote = json_scan_string_end(at + 1, end);
            const char *next = quote + (quote < end);
            if (depth <= MAX_DEPTH)
                repair_string(out, at, next, colon_follows(next, end));
            at = next;
            continue;
        }
        if ((*at == '[' || *at == '{') && ++depth == MAX_DEPTH + 1)
            buffer_add(out, "null");
        bool hidden = depth > MAX_DEPTH;
        depth -= *at == ']' || *at == '}';
        at = hidden ? at + 1 : repair_token(out, at, end);
    }
}

json_t *json_read(const char *text, size_t size, json_error_t *problem)
{
    AUTO_BUFFER repaired = BUFFER(6 * size + 16);
    const char *end = text + size;
    repair(&repaired, has_word(text, end, BYTE_ORDER_MARK) ? text + strlen(BYTE_ORDER_MARK) : text,
           end);
    return json_loadb(buffer_text(&repaired), repaired.failed ? 0 : repaired.size,
                      JSON_ALLOW_NUL | JSON_DECODE_ANY, problem);
}

static int append_chunk(const char *data, size_t size, void *buffer)
{
    return buffer_append(buffer, data, size) ? 0 : -1;
}

/* Rewrites marked strings in place, from `start` on; each gets shorter. */
static void restore_numbers(struct buffer *out, size_t start, bool keep_non_finite)
{
    const char *quoted_mark = number_mark() - 1;
    const char *at = out->data + start, *end = out->data + out->size, *copied = at;
    char *written = out->data + start;
    while ((at = memmem(at, (size_t)(end - at), quoted_mark, 1 + MARK_SIZE))) {
        const char *mark = at, *digits = at + 1 + MARK_SIZE;
        bool finite = (at = skip_number(digits, end)) > digits;
        if (!finite)
            at = skip_non_finite(digits, end);
        /* A number that was taken for text, and became part of a string or a key, stays there. */
        if (at == digits || *at != '"' || at[1] == ':' || (mark > copied && mark[-1] == '\\'))
            continue;
        size_t size = (size_t)(at - digits);
        if (!finite && !keep_non_finite)
            size = strlen(digits = "null");
        written = (char *)memmove(written, copied, (size_t)(mark - copied)) + (mark - copied);
        written = (char *)memmove(written, digits, size) + size;
        copied = ++at;
    }
    memmove(written, copied, (size_t)(end - copied));
    buffer_resize(out, (size_t)(written - out->data) + (size_t)(end - copied));
}

bool json_write(struct buffer *out, const json_t *value, size_t flags)
{
    size_t start = out->size;
    if (json_dump_callback(value, append_chunk, out, (flags & ~JSON_WRITE_NAN) | JSON_ENCODE_ANY))
        return false;
    restore_numbers(out, start, flags & JSON_WRITE_NAN);
    return true;
}

char *json_to_text(const json_t *value)
{
    AUTO_BUFFER text = BUFFER(SIZE_MAX / 4);
    return json_write(&text, value, JSON_COMPACT) ? buffer_take(&text) : NULL;
}

bool json_is_text(const json_t *value)
{
    return json_is_string(value) && !text_starts(json_string_value(value), number_mark());
}

bool json_to_number(const json_t *value, double *number)
{
    json_auto_t *unmarked = NULL;
    const char *text = json_string_value(value);
    /* jansson, unlike strtod, does not follow the locale's decimal comma. */
    if (text && !json_is_text(value))
        value = unmarked =
            json_loads(text + MARK_SIZE, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
    *number = json_number_value(value);
    return json_is_number(value);
}

json_t *json_literal(const char *digits)
{
    return json_sprintf("%s%s", number_mark(), digits);
}

json_t *json_from_bytes(const char *data, size_t size)
{
    AUTO_FREE char *valid = text_valid_copy(data, size, &size);
    return json_stringn_nocheck(valid, size);
}

bool json_add_raw(json_t *array, const char *format, ...)
{
    char *made = NULL;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&made, format, arguments);
    va_end(arguments);
    AUTO_FREE char *text = size < 0 ? NULL : made;
    return json_array_append_new(array, json_string_nocheck(text)) == 0;
}

const char *json_text_or(const json_t *object, const char *key, const char *fallback)
{
    const json_t *value = json_object_get(object, key);
    return json_is_text(value) ? json_string_value(value) : fallback;
}

static int compare_keys(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

const char **json_sorted_keys(json_t *object)
{
    const char **keys = calloc(json_object_size(object) + 1, sizeof *keys);
    size_t count = 0;
    if (!keys)
        return NULL;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        keys[count++] = json_object_iter_key(at);
    qsort(keys, count, sizeof *keys, compare_keys);
    return keys;
}

void json_join(struct buffer *out, const json_t *text)
{
    for (size_t i = 0; i < json_array_size(text); i++) {
        const json_t *part = json_array_get(text, i);
        if (json_is_text(part))
            buffer_append(out, json_string_value(part), json_string_length(part));
    }
    if (json_is_text(text))
        buffer_append(out, json_string_value(text), json_string_length(text));
}

json_t *json_member(const json_t *object, const char *key, size_t size)
{
    AUTO_FREE char *copy = strndup(key, size);
    return json_object_get(object, copy);
}

#include "tests/harness/check.h"

#include <stdio.h>

#define EXCERPT_SIZE 1600

static struct kept {
    void *object;
    void (*release)(void *);
} kept[1 << 20]; /* Not on the heap, whose growth the soak watches. */
static size_t kept_count;
static char context[256];
bool test_is_abandoned;

void *keep(void *object, void (*release)(void *))
{
    if (kept_count == COUNT(kept))
        abort();
    kept[kept_count++] = (struct kept){object, release};
    return object;
}

size_t keep_mark(void)
{
    return kept_count;
}

void keep_release(size_t mark)
{
    while (kept_count > mark) {
        struct kept last = kept[--kept_count];
        last.release(last.object);
    }
}

const char *format(const char *pattern, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, pattern);
    if (vasprintf(&text, pattern, arguments) < 0)
        abort();
    va_end(arguments);
    return keep(text, free);
}

const char *repeat(const char *text, size_t times)
{
    size_t size = strlen(text);
    char *all = keep(calloc(1, size * times + 1), free);
    for (char *at = all; times--;)
        at = mempcpy(at, text, size);
    return all;
}

static void release_json(void *value)
{
    json_decref(value);
}

json_t *keep_json(json_t *value)
{
    return keep(value, release_json);
}

json_t *parse(const char *text)
{
    char *quoted = keep(strdup(text), free);
    for (char *quote = quoted; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_error_t problem;
    json_t *value = json_loads(quoted, JSON_DECODE_ANY | JSON_ALLOW_NUL, &problem);
    REQUIRE(value, "%s in %s", problem.text, text);
    return keep_json(value);
}

static void release_buffer(void *buffer)
{
    buffer_free(buffer);
    free(buffer);
}

struct buffer *new_buffer(void)
{
    struct buffer *buffer = keep(malloc(sizeof *buffer), release_buffer);
    *buffer = BUFFER(GIB);
    return buffer;
}

static void release_error(void *error)
{
    cellkeep_error_free(*(cellkeep_error **)error);
    free(error);
}

cellkeep_error **new_error(void)
{
    return keep(calloc(1, sizeof(cellkeep_error *)), release_error);
}

void test_context(const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(context, sizeof context, pattern, arguments);
    va_end(arguments);
}

void fail_at(const char *file, int line, const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    fflush(stdout);
    fprintf(stderr, "%s:%d: %s%s", file, line, context, *context ? ": " : "");
    vfprintf(stderr, pattern, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _fail(file, line);
    abort();
}

void skip_for_lack_of(const char *what)
{
    REQUIRE(!text_equals(getenv("CI"), "true"), "this test needs %s", what);
    print_message("this test needs %s\n", what);
    skip();
    abort();
}

const char *excerpt(const char *text)
{
    size_t size = text ? strlen(text) : 0;
    if (size <= EXCERPT_SIZE)
        return text ? text : "(null)";
    return format("%.*s <%zu bytes in all> %s", EXCERPT_SIZE / 2, text, size,
                  text + size - EXCERPT_SIZE / 2);
}

void check_text(const char *file, int line, const char *text, const char *wanted)
{
    if (!text_equals(text, wanted))
        fail_at(file, line, "wanted <%s>, got <%s>", excerpt(wanted), excerpt(text));
}

void check_start(const char *file, int line, const char *text, const char *start)
{
    if (!text || !text_starts(text, start))
        fail_at(file, line, "<%s> does not start with <%s>", excerpt(text), start);
}

void check_part(const char *file, int line, const char *text, const char *part, bool present)
{
    if (!text || (strstr(text, part) != NULL) != present)
        fail_at(file, line, "<%s> is %s <%s>", excerpt(part), present ? "missing from" : "in",
                excerpt(text));
}

void check_json(const char *file, int line, const json_t *value, const char *wanted)
{
    if (!json_equal(value, parse(wanted)))
        fail_at(file, line, "wanted %s, got %s", wanted, excerpt(keep(json_to_text(value), free)));
}

void check_error(const char *file, int line, const cellkeep_error *error, cellkeep_status status,
                 const char *part)
{
    if (!error)
        fail_at(file, line, "wanted an error about <%s>, got none", part);
    check_part(file, line, cellkeep_error_message(error), part, true);
    if (cellkeep_error_status(error) != status)
        fail_at(file, line, "wanted status %d, got %d: %s", status, cellkeep_error_status(error),
                cellkeep_error_message(error));
}

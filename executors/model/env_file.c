#include "executors/model/env_file.h"

#include "support/text.h"

#define BLANKS " \t\r"
#define MAX_VALUE_SIZE (128 * KIB)

static const char *skip_blanks(const char *at)
{
    return at + strspn(at, BLANKS);
}

/* Returns what follows the closing quote, or NULL if there is none. */
static const char *read_quoted(const char *at, struct buffer *value)
{
    static const char escapes[] = "nr\"\\", meanings[] = "\n\r\"\\";
    char quote = *at++;
    for (; *at && *at != quote; at++) {
        const char *escape = quote == '"' && *at == '\\' && at[1] ? strchr(escapes, at[1]) : NULL;
        buffer_append(value, escape ? &meanings[escape - escapes] : at, 1);
        at += escape != NULL;
    }
    return *at ? at + 1 : NULL;
}

/* A comment begins after a blank, so that a password may have a # in it. */
static const char *read_bare(const char *at, struct buffer *value)
{
    const char *end = at;
    while (*end && *end != '\n' && !(*end == '#' && strchr(BLANKS, end[-1])))
        end++;
    while (end > at && strchr(BLANKS, end[-1]))
        end--;
    buffer_append(value, at, (size_t)(end - at));
    return end;
}

/* Returns what follows the value, or NULL if this sets no variable. */
static const char *read_variable(const char *at, json_t *env)
{
    if (text_starts(at, "export "))
        at = skip_blanks(at + strlen("export "));
    size_t size = strcspn(at, BLANKS "\n=");
    AUTO_FREE char *name = strndup(at, size);
    at = skip_blanks(at + size);
    if (!name || !size || *at != '=')
        return NULL;
    at = skip_blanks(at + 1);
    AUTO_BUFFER value = BUFFER(MAX_VALUE_SIZE);
    at = *at && strchr("\"'`", *at) ? read_quoted(at, &value) : read_bare(at, &value);
    if (value.failed || json_object_set_new(env, name, json_string(buffer_text(&value))) < 0)
        return NULL;
    return at;
}

static size_t line_number(const char *text, const char *at)
{
    size_t number = 1;
    for (; text < at; text++)
        number += *text == '\n';
    return number;
}

cellkeep_status env_file_parse(const char *text, size_t size, json_t *env, cellkeep_error **error)
{
    if (memchr(text, '\0', size) || text_find_invalid(text, size))
        return fail(error, CELLKEEP_INVALID, "it is not UTF-8; save it in that encoding");
    AUTO_FREE char *whole = strndup(text, size);
    if (!whole)
        return fail_memory(error);
    const char *at = whole + (text_starts(whole, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
    while (*(at += strspn(at, BLANKS "\n"))) {
        const char *rest = *at == '#' ? at : read_variable(at, env);
        if (!rest || !strchr("#\n", *skip_blanks(rest)))
            return fail(error, CELLKEEP_INVALID, "line %zu is not NAME=value",
                        line_number(whole, at));
        at = rest + strcspn(rest, "\n");
    }
    return CELLKEEP_OK;
}

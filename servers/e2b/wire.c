#include "servers/e2b/wire.h"

#include "servers/http/fields.h"
#include "support/text.h"

#include <arpa/inet.h>
#include <limits.h>
#include <time.h>

#define ENVELOPE_HEAD_SIZE 5
#define END_OF_STREAM_FLAG 2

json_t *wire_read_object(const char *text, size_t size)
{
    json_auto_t *value =
        field_count_json_values(text, size) <= MAX_JSON_VALUES ? json_read(text, size, NULL) : NULL;
    return json_is_object(value) ? json_incref(value) : NULL;
}

bool wire_is_id(const char *text)
{
    return text && strlen(text) == ID_SIZE - 1 && strspn(text, "0123456789abcdef") == ID_SIZE - 1;
}

const char *wire_text(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    const char *text = json_is_text(value) ? json_string_value(value) : NULL;
    return text && strlen(text) == json_string_length(value) ? text : NULL;
}

bool wire_asks(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    if (json_is_object(value) || json_is_array(value))
        return json_object_size(value) || json_array_size(value);
    return value && !json_is_null(value) && !json_is_false(value);
}

bool wire_are_variables(json_t *variables)
{
    const char *name;
    json_t *value;
    json_object_foreach(variables, name, value) {
        if (!*name || strchr(name, '=') || !wire_text(variables, name))
            return false;
    }
    return !variables || json_is_null(variables) || json_is_object(variables);
}

bool wire_match_route(const char *pattern, const char *path, char **name)
{
    if (text_starts(path, "/v") && path[2] >= '1' && path[2] <= '9' && path[3] == '/')
        path += strlen("/v2");
    const char *star = strchr(pattern, '*');
    if (!star)
        return text_equals(pattern, path);
    if (strncmp(pattern, path, (size_t)(star - pattern)) != 0)
        return false;
    const char *part = path + (star - pattern);
    size_t size = strcspn(part, "/");
    return size && text_equals(star + 1, part + size) && (*name = field_unescape(part, size));
}

char *wire_read_path(const char *given)
{
    if (text_find_invalid(given, strlen(given)))
        return NULL;
    AUTO_BUFFER path = BUFFER(PATH_MAX - 1);
    buffer_add(&path, *given == '/' ? "" : HOME_FOLDER);
    if (text_equals(given, "~") || text_starts(given, "~/"))
        given++;
    for (size_t size; !path.failed && *(given += strspn(given, "/")); given += size) {
        size = strcspn(given, "/");
        if (size == 2 && text_starts(given, ".."))
            buffer_resize(&path, path.size ? (size_t)(strrchr(path.data, '/') - path.data) : 0);
        else if ((size != 1 || *given != '.') && buffer_add(&path, "/"))
            buffer_append(&path, given, size);
    }
    if (!path.size)
        buffer_add(&path, "/");
    return buffer_take(&path);
}

const char *wire_path_in_place(const char *absolute)
{
    if (text_equals(absolute, HOME_FOLDER))
        return ".";
    return text_starts(absolute, HOME_FOLDER "/") ? absolute + strlen(HOME_FOLDER "/") : absolute;
}

/* Clients escape a quote and a backslash, and nothing else that is likely. */
char *wire_read_form_name(const char *name)
{
    AUTO_BUFFER plain = BUFFER(MIB);
    buffer_add(&plain, "");
    for (; *name; name++) {
        bool is_quote = text_starts(name, "%22");
        buffer_append(&plain, is_quote ? "\"" : name, 1);
        name += is_quote ? 2 : text_starts(name, "\\\\");
    }
    return buffer_take(&plain);
}

/* The SDKs escape each name and value by itself, and then again as part of a query. */
static char *unescape_twice(const char *text, size_t size)
{
    AUTO_FREE char *once = field_unescape(text, size);
    return once ? field_unescape(once, strlen(once)) : NULL;
}

json_t *wire_read_filter(const char *query)
{
    json_auto_t *filter = json_object();
    for (size_t size; *query; query += size + (query[size] == '&')) {
        size = strcspn(query, "&");
        const char *sign = memchr(query, '=', size);
        if (!sign)
            return NULL;
        AUTO_FREE char *name = unescape_twice(query, (size_t)(sign - query));
        AUTO_FREE char *value = unescape_twice(sign + 1, (size_t)(query + size - sign - 1));
        if (!name || !value || json_object_set_new(filter, name, json_string(value)) < 0)
            return NULL;
    }
    return json_incref(filter);
}

int64_t wire_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * INT64_C(1000) + now.tv_nsec / 1000000;
}

json_t *wire_write_time(int64_t time)
{
    char text[32] = "";
    struct tm parts;
    if (gmtime_r(&(time_t){time / 1000}, &parts))
        strftime(text, sizeof text, "%FT%T", &parts);
    return json_sprintf("%s.%03dZ", text, (int)(time % 1000));
}

bool wire_read_time(const char *text, int64_t *time)
{
    struct tm parts = {0};
    const char *rest = strptime(text, "%FT%T", &parts);
    int milliseconds = 0;
    if (rest && *rest == '.')
        for (int weight = 100; *++rest >= '0' && *rest <= '9'; weight /= 10)
            milliseconds += (*rest - '0') * weight;
    rest = rest ? strptime(rest, "%z", &parts) : NULL;
    if (!rest || *rest)
        return false;
    long offset = parts.tm_gmtoff;
    *time = (timegm(&parts) - offset) * INT64_C(1000) + milliseconds;
    return true;
}

json_t *wire_take_envelope(const char **data, const char *end)
{
    uint32_t size;
    if (end - *data < ENVELOPE_HEAD_SIZE || **data)
        return NULL;
    memcpy(&size, *data + 1, sizeof size);
    size = ntohl(size);
    const char *text = *data + ENVELOPE_HEAD_SIZE;
    json_t *message = size <= (size_t)(end - text) ? wire_read_object(text, size) : NULL;
    if (message)
        *data = text + size;
    return message;
}

void wire_add_envelope(struct buffer *out, const json_t *message, bool is_last)
{
    size_t start = out->size;
    const char head[ENVELOPE_HEAD_SIZE] = {is_last ? END_OF_STREAM_FLAG : 0};
    if (!buffer_append(out, head, sizeof head) || !json_write(out, message, JSON_COMPACT))
        return;
    uint32_t size = htonl((uint32_t)(out->size - start - sizeof head));
    memcpy(out->data + start + 1, &size, sizeof size);
}

int wire_take_pid(const char **text)
{
    char *rest;
    long pid = strtol(*text, &rest, 10);
    *text = rest;
    /* To `kill`, -1 and 0 mean many processes. */
    return pid > 1 && pid <= INT32_MAX ? (int)pid : 0;
}

static void add_quoted(struct buffer *out, const char *text)
{
    buffer_add(out, "'");
    for (const char *quote; (quote = strchr(text, '\'')); text = quote + 1) {
        buffer_append(out, text, (size_t)(quote - text));
        buffer_add(out, "'\\''");
    }
    buffer_add(out, text);
    buffer_add(out, "'");
}

void wire_add_word(struct buffer *out, const char *text)
{
    buffer_add(out, " ");
    add_quoted(out, text);
}

void wire_add_assignments(struct buffer *out, json_t *variables)
{
    const char *name;
    json_t *value;
    json_object_foreach(variables, name, value) {
        wire_add_word(out, name);
        buffer_add(out, "=");
        add_quoted(out, json_string_value(value));
    }
}

static const char *field_for(const char *type)
{
    static const char *const fields[][2] = {
        {"text/plain", "text"},
        {"text/html", "html"},
        {"text/markdown", "markdown"},
        {"image/svg+xml", "svg"},
        {"image/png", "png"},
        {"image/jpeg", "jpeg"},
        {"application/pdf", "pdf"},
        {"text/latex", "latex"},
        {"application/json", "json"},
        {"application/javascript", "javascript"},
        {"application/vnd.e2b.data+json", "data"},
        {"application/vnd.e2b.chart+json", "chart"},
    };
    for (size_t i = 0; i < COUNT(fields); i++)
        if (text_equals(fields[i][0], type))
            return fields[i][1];
    return NULL;
}

/* E2B gives a string's text without the quotes of its repr. Deno puts colours around those. */
static json_t *plain_text(const char *text)
{
    AUTO_BUFFER plain = BUFFER(GIB);
    for (const char *escape; (escape = strstr(text, "\x1b["));) {
        const char *last = escape + 2 + strspn(escape + 2, "0123456789;");
        buffer_append(&plain, text, (size_t)((*last == 'm' ? escape : last) - text));
        text = last + (*last == 'm');
    }
    buffer_add(&plain, text);
    text = buffer_text(&plain);
    bool is_quoted =
        (*text == '\'' || *text == '"') && plain.size > 1 && text[plain.size - 1] == *text;
    return is_quoted ? json_from_bytes(text + 1, plain.size - 2)
                     : json_from_bytes(text, plain.size);
}

json_t *wire_write_result(const json_t *output)
{
    bool is_main = text_equals(json_text_or(output, "output_type", NULL), "execute_result");
    json_t *result = json_pack("{ss sb s{}}", "type", "result", "is_main_result", is_main, "extra");
    const char *type;
    json_t *data = json_object_get(output, "data"), *value;
    json_object_foreach(data, type, value) {
        const char *field = field_for(type);
        if (text_equals(field, "text") && wire_text(data, type))
            json_object_set_new(result, field, plain_text(json_string_value(value)));
        else if (field)
            json_object_set(result, field, value);
        else
            json_object_set(json_object_get(result, "extra"), type, value);
    }
    return result;
}

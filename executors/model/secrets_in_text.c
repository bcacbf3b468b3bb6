#include "executors/model/secrets.h"

#include "support/json.h"
#include "support/text.h"

#include <ctype.h>

/* A line of a key in PEM is a secret by itself, since a notebook keeps output line by line. */
#define SHORTEST_LINE 6

/* Keeps the longest first, so that one secret inside another leaves nothing of the outer one. */
static void add_spelling(json_t *spellings, const char *text, size_t size, const char *name,
                         const char *manner)
{
    json_auto_t *spelled = json_stringn_nocheck(text, size);
    size_t place = 0;
    for (const json_t *other; (other = json_array_get(json_array_get(spellings, place), 0)) &&
                              json_string_length(other) >= size;)
        place++;
    json_array_insert_new(spellings, place,
                          json_pack("[Oo]", spelled, json_sprintf("$%s%s", name, manner)));
}

/* As in the literals of JSON and Python, where `quote` is the one that needs a backslash. */
static void add_literal(json_t *spellings, const char *name, const char *secret, char quote)
{
    static const char controls[] = "\n\r\t", letters[] = "nrt";
    AUTO_BUFFER text = BUFFER(GIB);
    for (const char *at = secret; *at; at++) {
        const char *control = strchr(controls, *at);
        buffer_add(&text, control || *at == '\\' || *at == quote ? "\\" : "");
        buffer_append(&text, control ? letters + (control - controls) : at, 1);
    }
    if (text.size > strlen(secret))
        add_spelling(spellings, text.data, text.size, name, " (escaped)");
}

static void add_as_in_url(json_t *spellings, const char *name, const char *secret, const char *safe)
{
    AUTO_BUFFER text = BUFFER(GIB);
    for (const unsigned char *at = (const unsigned char *)secret; *at; at++)
        buffer_printf(&text, (*at < 0x80 && isalnum(*at)) || strchr(safe, *at) ? "%c" : "%%%02X",
                      *at);
    if (text.size > strlen(secret))
        add_spelling(spellings, text.data, text.size, name, " (as in a URL)");
}

static void add_as_in_html(json_t *spellings, const char *name, const char *secret,
                           const char *double_quote, const char *single_quote)
{
    AUTO_BUFFER text = BUFFER(GIB);
    for (const char *at = secret; *at; at++)
        if (strchr("&<>", *at))
            buffer_add(&text, *at == '&' ? "&amp;" : *at == '<' ? "&lt;" : "&gt;");
        else if (strchr("\"'", *at))
            buffer_add(&text, *at == '"' ? double_quote : single_quote);
        else
            buffer_append(&text, at, 1);
    if (text.size > strlen(secret))
        add_spelling(spellings, text.data, text.size, name, " (escaped)");
}

static void add_lines(json_t *spellings, const char *name, const char *secret)
{
    for (const char *line = secret; *(line += strspn(line, " \t\r\n"));) {
        size_t size = strcspn(line, "\r\n");
        if (size >= SHORTEST_LINE && size < strlen(secret) && !text_starts(line, "-----"))
            add_spelling(spellings, line, size, name, " (a line)");
        line += size;
    }
}

/* Pairs of a text and its blank. */
static json_t *spellings_of(json_t *secrets)
{
    json_t *spellings = json_array(), *value;
    const char *name;
    json_object_foreach(secrets, name, value) {
        const char *secret = json_string_value(value);
        add_spelling(spellings, secret, strlen(secret), name, "");
        add_literal(spellings, name, secret, '"');
        add_literal(spellings, name, secret, '\'');
        add_as_in_url(spellings, name, secret, "-._~");
        add_as_in_url(spellings, name, secret, "-._~/");
        /* As pandas, Python's html module and Jinja write it. */
        add_as_in_html(spellings, name, secret, "\"", "'");
        add_as_in_html(spellings, name, secret, "&quot;", "&#x27;");
        add_as_in_html(spellings, name, secret, "&#34;", "&#39;");
        add_lines(spellings, name, secret);
    }
    return spellings;
}

static json_t *spellings_for_code(json_t *secrets)
{
    json_t *spellings = spellings_of(secrets), *pair;
    size_t index;
    json_array_foreach(spellings, index, pair) {
        const char *name = json_string_value(json_array_get(pair, 1)) + strlen("$");
        json_array_set_new(pair, 1, json_sprintf(BLANK_START "%s" BLANK_END, name));
    }
    return spellings;
}

/* Goes on to the later spellings only between the finds, so no blank is taken for a secret. */
static void add_hidden(struct buffer *out, const json_t *spellings, size_t first, const char *text,
                       const char *end)
{
    for (size_t i = first; i < json_array_size(spellings); i++) {
        const json_t *pair = json_array_get(spellings, i), *secret = json_array_get(pair, 0);
        size_t size = json_string_length(secret);
        for (const char *found;
             (found = memmem(text, (size_t)(end - text), json_string_value(secret), size));
             text = found + size) {
            add_hidden(out, spellings, i + 1, text, found);
            buffer_add(out, json_string_value(json_array_get(pair, 1)));
        }
    }
    buffer_append(out, text, (size_t)(end - text));
}

static json_t *hide_in_string(const json_t *spellings, json_t *string)
{
    const char *text = json_string_value(string);
    size_t size = json_string_length(string);
    AUTO_BUFFER out = BUFFER(SIZE_MAX / 4);
    add_hidden(&out, spellings, 0, text, text + size);
    if (out.failed)
        return NULL;
    bool is_same = out.size == size && memcmp(buffer_text(&out), text, size) == 0;
    return is_same ? json_incref(string) : json_stringn_nocheck(out.data, out.size);
}

static json_t *hide(const json_t *spellings, json_t *value);

static json_t *hide_in_object(const json_t *spellings, json_t *object)
{
    json_auto_t *copy = json_object();
    const char *key;
    json_t *member;
    json_object_foreach(object, key, member) {
        /* In base64 a short secret turns up by chance, and a blank would spoil the picture. */
        bool is_picture = text_among(key, "image/png image/jpeg image/gif image/webp");
        json_auto_t *name = json_string_nocheck(key);
        json_auto_t *hidden_name = name ? hide_in_string(spellings, name) : NULL;
        if (json_object_set_new_nocheck(copy, json_string_value(hidden_name),
                                        is_picture ? json_incref(member) : hide(spellings, member)))
            return NULL;
    }
    return TAKE(copy);
}

static json_t *hide(const json_t *spellings, json_t *value)
{
    if (json_is_object(value))
        return hide_in_object(spellings, value);
    if (!json_is_array(value))
        return json_is_text(value) ? hide_in_string(spellings, value) : json_incref(value);
    json_auto_t *copy = json_array();
    for (size_t i = 0; i < json_array_size(value); i++)
        if (json_array_append_new(copy, hide(spellings, json_array_get(value, i))) < 0)
            return NULL;
    return TAKE(copy);
}

json_t *secrets_hide(json_t *secrets, json_t *value)
{
    if (!json_object_size(secrets))
        return json_incref(value);
    json_auto_t *spellings = spellings_of(secrets);
    return spellings ? hide(spellings, value) : NULL;
}

json_t *secrets_hide_in_code(json_t *secrets, json_t *value)
{
    json_auto_t *spellings = spellings_for_code(secrets);
    return spellings ? hide(spellings, value) : NULL;
}

static bool add_line(struct buffer *out, const json_t *spellings, const json_t *for_code,
                     const char *line, size_t size)
{
    json_auto_t *value = strchr("{[", *line) ? json_read(line, size, NULL) : NULL;
    json_auto_t *hidden = value ? hide(spellings, value) : NULL;
    json_t *code = json_object_get(value, "text");
    if (code && json_object_set_new(hidden, "text", hide(for_code, code)) < 0)
        return false;
    if (!value)
        add_hidden(out, spellings, 0, line, line + size);
    else if (json_equal(value, hidden))
        buffer_append(out, line, size);
    else
        return hidden && json_write(out, hidden, JSON_COMPACT | JSON_WRITE_NAN);
    return true;
}

char *secrets_replace(json_t *secrets, const char *text)
{
    if (!json_object_size(secrets) || !*text)
        return strdup(text);
    json_auto_t *spellings = spellings_of(secrets), *for_code = spellings_for_code(secrets);
    AUTO_BUFFER out = BUFFER(SIZE_MAX / 4);
    for (size_t size; *text; text += size + (text[size] != '\0')) {
        size = strcspn(text, "\n");
        if (!spellings || !for_code || !add_line(&out, spellings, for_code, text, size))
            return NULL;
        buffer_add(&out, text[size] ? "\n" : "");
    }
    return buffer_take(&out);
}

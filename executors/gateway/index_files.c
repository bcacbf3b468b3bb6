#include "executors/gateway/index_files.h"

#include "support/json.h"
#include "support/text.h"

#include <ctype.h>
#include <stdio.h>

#define BLANK " \t\r"
#define NO_BREAK_SPACE "\xC2\xA0"
#define KEY_SIZE 64
/* It keeps a long list from costing more than its size. */
#define MAX_VALUE_SIZE (16 * KIB)

void index_settings_append(json_t *settings, const char *key, const char *items, size_t size)
{
    AUTO_BUFFER value = BUFFER(MAX_VALUE_SIZE);
    buffer_add(&value, json_text_or(settings, key, ""));
    if (value.size)
        buffer_add(&value, " ");
    if (size && buffer_append(&value, items, size))
        json_object_set_new(settings, key, json_string_nocheck(value.data));
}

static size_t without_last_blanks(const char *text, size_t size)
{
    for (;;) {
        if (size && strchr(BLANK, text[size - 1]))
            size--;
        else if (size >= 2 && memcmp(text + size - 2, NO_BREAK_SPACE, 2) == 0)
            size -= 2;
        else
            return size;
    }
}

/* pip takes "--Index_URL" for "index-url". */
static void set_pip_key(char *key, const char *text, size_t size)
{
    size_t dashes = text_starts(text, "--") ? 2 : 0;
    snprintf(key, KEY_SIZE, "%.*s", (int)without_last_blanks(text + dashes, size - dashes),
             text + dashes);
    for (; *key; key++)
        *key = (char)(*key == '_' ? '-' : tolower((unsigned char)*key));
}

/* As Python's configparser has it, a line that is indented further continues the value. */
void pip_conf_read(json_t *settings, const char *text, const char *section)
{
    char key[KEY_SIZE] = "";
    bool is_wanted = false;
    size_t key_indent = 0;
    for (const char *next; *text; text = next + (*next == '\n')) {
        next = strchrnul(text, '\n');
        size_t indent = strspn(text, BLANK);
        const char *line = text + indent;
        size_t size = without_last_blanks(line, (size_t)(next - line));
        if (!size || strchr("#;", *line))
            continue;
        size_t skipped = 0;
        if (!*key || indent <= key_indent) {
            size_t key_size = strcspn(line, "=:\n");
            *key = '\0';
            if (*line == '[')
                is_wanted = text_starts(line + 1, section) && line[1 + strlen(section)] == ']';
            if (*line == '[' || key_size >= size)
                continue;
            set_pip_key(key, line, key_size);
            key_indent = indent;
            skipped = key_size + 1 + strspn(line + key_size + 1, BLANK);
            if (is_wanted)
                json_object_del(settings, key);
        }
        if (is_wanted && skipped < size)
            index_settings_append(settings, key, line + skipped, size - skipped);
    }
}

/* Enough of TOML to tell which key a string or a truth belongs to. */
struct toml {
    json_t *settings;
    const char *rest;
    /* The latest table, key outside any brackets, and key at all. */
    char table[KEY_SIZE], outer_key[KEY_SIZE], key[KEY_SIZE];
    unsigned depth;
    bool awaits_value;
    /* The index that is being described. */
    struct uv_index {
        const char *url;
        size_t url_size;
        bool is_default, is_explicit;
    } index;
};

static void add_uv_setting(json_t *settings, const char *key, const char *value, size_t size)
{
    /* The first default wins. */
    if (!text_equals(key, "index-url") || !json_object_get(settings, key))
        index_settings_append(settings, key, value, size);
}

static void end_index(struct toml *toml)
{
    const struct uv_index *index = &toml->index;
    const char *key = index->is_explicit  ? "explicit"
                      : index->is_default ? "index-url"
                                          : "extra-index-url";
    if (index->url)
        add_uv_setting(toml->settings, key, index->url, index->url_size);
    toml->index = (struct uv_index){0};
}

static void take_value(struct toml *toml, const char *value, size_t size)
{
    const char *key = toml->key + (text_starts(toml->key, "pip.") ? strlen("pip.") : 0);
    bool is_true = size == strlen("true") && text_starts(value, "true");
    bool is_general = !*toml->table || text_equals(toml->table, "pip");
    if (text_equals(toml->table, "index") ||
        (is_general && text_equals(toml->outer_key, "index"))) {
        if (text_equals(key, "url")) {
            toml->index.url = value;
            toml->index.url_size = size;
        }
        toml->index.is_default |= is_true && text_equals(key, "default");
        toml->index.is_explicit |= is_true && text_equals(key, "explicit");
    } else if (is_general && text_among(key, "index-url extra-index-url find-links")) {
        add_uv_setting(toml->settings, key, value, size);
    } else if (is_general && text_equals(key, "allow-insecure-host")) {
        add_uv_setting(toml->settings, "trusted-host", value, size);
    }
}

/* Moves past a string or a bare word, and returns where its content begins. */
static const char *read_word(struct toml *toml, size_t *size)
{
    const char *start = toml->rest;
    if (*start != '"' && *start != '\'') {
        *size = strcspn(start, BLANK "\n#=,[]{}");
        toml->rest += *size;
        return start;
    }
    size_t quotes = start[1] == *start && start[2] == *start ? 3 : 1;
    const char *end = start + quotes;
    while (*end && strncmp(end, start, quotes) != 0)
        end += *start == '"' && *end == '\\' && end[1] ? 2 : 1;
    *size = (size_t)(end - start) - quotes;
    toml->rest = *end ? end + quotes : end;
    return start + quotes;
}

static void take_word(struct toml *toml)
{
    size_t size;
    const char *word = read_word(toml, &size);
    bool may_be_value = toml->awaits_value || toml->depth;
    toml->awaits_value = toml->rest[strspn(toml->rest, BLANK)] == '=';
    if (!toml->awaits_value) {
        if (may_be_value)
            take_value(toml, word, size);
        return;
    }
    snprintf(toml->key, KEY_SIZE, "%.*s", (int)size, word);
    if (!toml->depth)
        memcpy(toml->outer_key, toml->key, KEY_SIZE);
}

static void take_table(struct toml *toml)
{
    end_index(toml);
    toml->rest += strspn(toml->rest, "[" BLANK);
    size_t size;
    const char *name = read_word(toml, &size);
    snprintf(toml->table, KEY_SIZE, "%.*s", (int)size, name);
    toml->rest = strchrnul(toml->rest, '\n');
}

static void take_mark(struct toml *toml)
{
    char mark = *toml->rest++;
    if (mark == '[' || mark == '{') {
        toml->depth++;
        toml->awaits_value = false;
    } else if (mark == ']' || mark == '}') {
        toml->depth -= toml->depth > 0;
    }
    if (mark == '}' && !text_equals(toml->table, "index"))
        end_index(toml);
}

void uv_toml_read(json_t *settings, const char *text)
{
    struct toml toml = {settings, text};
    while (*toml.rest) {
        if (*toml.rest == '#')
            toml.rest = strchrnul(toml.rest, '\n');
        else if (*toml.rest == '[' && !toml.depth && !toml.awaits_value)
            take_table(&toml);
        else if (strchr(BLANK "\n=,[]{}", *toml.rest))
            take_mark(&toml);
        else
            take_word(&toml);
    }
    end_index(&toml);
}

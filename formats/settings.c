#include "formats/settings.h"

#include "support/json.h"
#include "support/text.h"

#include <yaml.h>

/* Values take many times the room of their text, and libyaml slows down with depth. */
#define MAX_MEBIBYTES 1
#define MAX_DEPTH 64

struct reader {
    yaml_parser_t parser;
    json_t *anchors;
    bool is_too_deep;
};

static json_t *read_value(struct reader *reader, size_t depth, bool *is_end);

static bool read_members(struct reader *reader, json_t *container, size_t depth)
{
    if (depth > MAX_DEPTH)
        return reader->is_too_deep = true, false;
    for (bool is_end = false;;) {
        json_auto_t *first = read_value(reader, depth, &is_end);
        if (!first)
            return is_end;
        const char *key = json_is_string(first) ? json_string_value(first) : "";
        if (json_is_array(container)
                ? json_array_append(container, first)
                : json_object_set_new(container, key, read_value(reader, depth, &is_end)))
            return false;
    }
}

static json_t *read_scalar(const yaml_event_t *event)
{
    const char *tag = (const char *)event->data.scalar.tag;
    AUTO_FREE char *text = text_format("%s%s", tag && *tag == '!' ? "!expr " : "",
                                       (const char *)event->data.scalar.value);
    return text ? json_from_bytes(text, strlen(text)) : NULL;
}

/* NULL for a failure, and where a mapping, a list or the text ends. */
static json_t *read_value(struct reader *reader, size_t depth, bool *is_end)
{
    CLEANUP(yaml_event_delete) yaml_event_t event = {0};
    do {
        yaml_event_delete(&event);
        if (!yaml_parser_parse(&reader->parser, &event))
            return NULL;
    } while (event.type == YAML_STREAM_START_EVENT || event.type == YAML_DOCUMENT_START_EVENT);

    json_auto_t *value = NULL;
    const yaml_char_t *anchor;
    switch (event.type) {
    case YAML_ALIAS_EVENT:
        value = json_incref(json_object_get(reader->anchors, (char *)event.data.alias.anchor));
        return value ? TAKE(value) : json_null();
    case YAML_SCALAR_EVENT:
        anchor = event.data.scalar.anchor;
        value = read_scalar(&event);
        break;
    case YAML_SEQUENCE_START_EVENT:
        anchor = event.data.sequence_start.anchor;
        value = json_array();
        break;
    case YAML_MAPPING_START_EVENT:
        anchor = event.data.mapping_start.anchor;
        value = json_object();
        break;
    default:
        *is_end = true;
        return NULL;
    }
    if (!value || (!json_is_string(value) && !read_members(reader, value, depth + 1)))
        return NULL;
    if (anchor && json_object_set(reader->anchors, (const char *)anchor, value))
        return NULL;
    return TAKE(value);
}

static void reader_free(struct reader *reader)
{
    yaml_parser_delete(&reader->parser);
    json_decref(reader->anchors);
}

json_t *settings_read(const char *text, size_t size, size_t line, cellkeep_error **error)
{
    if (size > MAX_MEBIBYTES * MIB)
        return fail(error, CELLKEEP_INVALID, "line %zu: the settings are over the limit of %d MiB",
                    line, MAX_MEBIBYTES),
               NULL;
    CLEANUP(reader_free) struct reader reader = {.anchors = json_object()};
    if (!reader.anchors || !yaml_parser_initialize(&reader.parser))
        return fail_memory(error), NULL;
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, size);
    bool is_empty = false;
    json_t *settings = read_value(&reader, 0, &is_empty);
    if (settings || (is_empty && (settings = json_object())))
        return settings;
    if (reader.is_too_deep)
        fail(error, CELLKEEP_INVALID, "line %zu: the settings are nested over %d deep", line,
             MAX_DEPTH);
    else if (reader.parser.problem)
        fail(error, CELLKEEP_INVALID, "line %zu: the settings are not valid YAML: %s",
             line + reader.parser.problem_mark.line, reader.parser.problem);
    else
        fail_memory(error);
    return NULL;
}

json_t *settings_find(json_t *settings, const char *path)
{
    for (char key[64]; *path; path += *path == '.') {
        size_t size = strcspn(path, ".");
        snprintf(key, sizeof key, "%.*s", (int)size, path);
        settings = json_object_get(settings, key);
        path += size;
    }
    return settings;
}

const char *settings_text(json_t *settings, const char *path)
{
    return json_string_value(settings_find(settings, path));
}

static const char *without_tag(const char *value)
{
    return value && text_starts(value, "!expr ") ? value + strlen("!expr ") : value;
}

bool settings_is_true(const char *value)
{
    return text_among(without_tag(value), "true True TRUE T yes Yes on");
}

bool settings_is_false(const char *value)
{
    return text_among(without_tag(value), "false False FALSE F no No off");
}

bool settings_has(const json_t *list, const char *value)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (text_equals(json_string_value(json_array_get(list, i)), value))
            return true;
    return false;
}

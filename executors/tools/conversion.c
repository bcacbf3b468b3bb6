#include "executors/tools/conversion.h"

#include "support/json.h"
#include "support/text.h"

#define TAG "$cellkeep"
/* The tags whose member "value" says the same in JSON. */
#define HAVE_PLAIN_VALUES                                                                          \
    "tuple set frozenset decimal.Decimal uuid.UUID datetime.datetime datetime.date datetime.time " \
    "numpy.generic pandas.Timestamp pandas.Period pandas.NaTType pandas.NAType"
#define MAX_ERROR_SIZE (64 * KIB)

// NOLINTBEGIN(misc-no-recursion): json_read bounds the depth.
typedef json_t *convert(json_t *value, cellkeep_error **error);

/* A copy of an array or an object, with each member converted. Any other value is itself. */
static json_t *convert_members(json_t *value, convert *each, cellkeep_error **error)
{
    if (!json_is_array(value) && !json_is_object(value))
        return json_incref(value);
    json_auto_t *copy = json_is_array(value) ? json_array() : json_object();
    const char *key;
    size_t index;
    json_t *member;
    json_array_foreach(value, index, member)
        if (json_array_append_new(copy, each(member, error)) < 0)
            return NULL;
    json_object_foreach(value, key, member)
        if (json_object_set_new(copy, key, each(member, error)) < 0)
            return NULL;
    return TAKE(copy);
}

static json_t *without_tags(json_t *value, cellkeep_error **error);

/* A key that is a number becomes text, as in Python's json.dumps. */
static json_t *from_keys_and_values(const json_t *tagged, cellkeep_error **error)
{
    json_auto_t *object = json_object();
    size_t index;
    json_t *key;
    json_array_foreach(json_object_get(tagged, "keys"), index, key) {
        json_auto_t *plain = without_tags(key, error);
        AUTO_FREE char *text = plain && !json_is_text(plain) ? json_to_text(plain) : NULL;
        json_t *member = json_array_get(json_object_get(tagged, "values"), index);
        if (!plain || json_object_set_new(object, text ? text : json_string_value(plain),
                                          without_tags(member, error)) < 0)
            return NULL;
    }
    return TAKE(object);
}

static json_t *without_tags(json_t *value, cellkeep_error **error)
{
    const char *tag = json_text_or(value, TAG, NULL);
    json_t *plain = json_object_get(value, "value");
    if (!tag)
        return convert_members(value, without_tags, error);
    if (text_equals(tag, "dict"))
        return from_keys_and_values(value, error);
    if (plain && text_among(tag, HAVE_PLAIN_VALUES))
        return without_tags(plain, error);
    fail(error, CELLKEEP_INVALID, "an MCP server takes only JSON, which has no %s%.64s",
         text_equals(tag, "float") ? "" : "value of type ",
         text_equals(tag, "float") ? json_text_or(value, "value", tag) : tag);
    return NULL;
}

/* What a server sends is data, even where it looks like a tag. */
static json_t *with_tags_escaped(json_t *value, cellkeep_error **error)
{
    json_auto_t *copy = convert_members(value, with_tags_escaped, error);
    if (!json_object_get(copy, TAG))
        return TAKE(copy);
    json_t *keys = json_array(), *values = json_array(), *member;
    const char *key;
    json_object_foreach(copy, key, member) {
        json_array_append_new(keys, json_string(key));
        json_array_append(values, member);
    }
    return json_pack("{ss so so}", TAG, "dict", "keys", keys, "values", values);
}
// NOLINTEND(misc-no-recursion)

json_t *conversion_of_arguments(json_t *arguments, const json_t *parameters, cellkeep_error **error)
{
    json_auto_t *plain = without_tags(arguments, error);
    json_t *renamed = plain ? json_object() : NULL, *value;
    const char *name;
    json_object_foreach(plain, name, value)
        json_object_set(renamed, json_text_or(parameters, name, name), value);
    return renamed;
}

/* Text is a string, and any other content stays the object that it is. */
static json_t *read_content(const json_t *result)
{
    json_t *parts = json_array(), *part;
    size_t index;
    json_array_foreach(json_object_get(result, "content"), index, part) {
        bool is_text = text_equals(json_text_or(part, "type", NULL), "text");
        json_array_append(parts, is_text ? json_object_get(part, "text") : part);
    }
    return parts;
}

static void tell_failure(const json_t *parts, cellkeep_error **error)
{
    AUTO_BUFFER text = BUFFER(MAX_ERROR_SIZE);
    for (size_t i = 0; i < json_array_size(parts); i++)
        if (json_is_text(json_array_get(parts, i)))
            buffer_printf(&text, "%s%.*s", text.size ? "\n" : "", (int)MAX_ERROR_SIZE / 2,
                          json_string_value(json_array_get(parts, i)));
    fail(error, CELLKEEP_INVALID, "%s", text.size ? text.data : "the tool failed");
}

char *conversion_of_result(const json_t *result, bool is_wrapped, cellkeep_error **error)
{
    json_auto_t *parts = read_content(result);
    if (!text_equals(json_text_or(result, "resultType", "complete"), "complete")) {
        fail(error, CELLKEEP_INVALID, "the tool asks for input from a user, and there is none");
        return NULL;
    }
    if (json_is_true(json_object_get(result, "isError"))) {
        tell_failure(parts, error);
        return NULL;
    }
    json_t *value = json_object_get(result, "structuredContent");
    if (is_wrapped && json_object_get(value, "result"))
        value = json_object_get(value, "result");
    else if (!value || json_is_null(value))
        value = json_array_size(parts) > 1 ? parts : json_array_get(parts, 0);
    json_auto_t *escaped = with_tags_escaped(value ? value : json_null(), error);
    char *text = escaped ? json_to_text(escaped) : NULL;
    if (!text)
        fail_memory(error);
    return text;
}

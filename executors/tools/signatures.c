#include "executors/tools/signatures.h"

#include "executors/model/tools.h"
#include "support/json.h"
#include "support/text.h"

#include <stdio.h>

#define LONGEST_PARAMETER 64
#define MOST_PARAMETERS 128
#define MOST_CHOICES 12
#define LONGEST_LITERAL 60
#define LONGEST_ANNOTATION 300
#define DEEPEST_ANNOTATION 3
#define LONGEST_DOC (32 * KIB)
#define LONGEST_SHOWN_SCHEMA (4 * KIB)

const char *signatures_take_name(json_t *taken, const char *name, size_t longest)
{
    char stem[TOOL_NAME_SIZE], word[TOOL_NAME_SIZE + 24];
    tools_spell_identifier(stem, longest, name);
    /* Never two underscores first: those are Python's own names. */
    while (text_starts(stem, "__"))
        memmove(stem, stem + 1, strlen(stem));
    snprintf(word, sizeof word, "%s%s", stem, tools_is_identifier(stem) ? "" : "_");
    for (size_t number = 2; json_object_get(taken, word); number++)
        snprintf(word, sizeof word, "%s_%zu", stem, number);
    json_object_set_new(taken, word, json_string(name));
    return json_object_iter_key(json_object_iter_at(taken, word));
}

/* False, with nothing added, for what is long or holds other values. */
static bool add_literal(struct buffer *out, const json_t *value)
{
    if (json_is_null(value) || json_is_boolean(value))
        return buffer_add(out, json_is_null(value)   ? "None"
                               : json_is_true(value) ? "True"
                                                     : "False");
    /* The rest is written alike in JSON and in Python. */
    AUTO_BUFFER text = BUFFER(LONGEST_LITERAL);
    return value && !json_array_size(value) && !json_object_size(value) &&
           json_write(&text, value, 0) && buffer_add(out, text.data);
}

static bool add_choices(struct buffer *out, const json_t *choices)
{
    AUTO_BUFFER list = BUFFER(LONGEST_ANNOTATION);
    for (size_t i = 0; i < json_array_size(choices); i++)
        if (i == MOST_CHOICES || !buffer_add(&list, i ? ", " : "") ||
            !add_literal(&list, json_array_get(choices, i)))
            return false;
    return list.size && buffer_printf(out, "Literal[%s]", list.data);
}

/* Only what SDKs write: "#/$defs/NAME" and "#/definitions/NAME". */
static const json_t *resolve(const json_t *schema, const json_t *root)
{
    const char *reference = json_text_or(schema, "$ref", "");
    const char *slash = strrchr(reference, '/');
    if (!text_starts(reference, "#/") || slash == reference + 1)
        return schema;
    return json_object_get(json_member(root, reference + 2, (size_t)(slash - reference - 2)),
                           slash + 1);
}

static const char *python_type(const json_t *type)
{
    static const char *const names[][2] = {
        {"string", "str"}, {"integer", "int"}, {"number", "float"}, {"boolean", "bool"},
        {"null", "None"},  {"array", "list"},  {"object", "dict"}};
    for (size_t i = 0; i < COUNT(names); i++)
        if (text_equals(json_string_value(type), names[i][0]))
            return names[i][1];
    return "Any";
}

// NOLINTNEXTLINE(misc-no-recursion)
static void add_type(struct buffer *out, const json_t *given, const json_t *root, int depth)
{
    const json_t *schema = depth <= DEEPEST_ANNOTATION ? resolve(given, root) : NULL;
    const json_t *type = json_object_get(schema, "type");
    const json_t *items = json_object_get(schema, "items");
    const json_t *any =
        json_object_get(schema, json_object_get(schema, "oneOf") ? "oneOf" : "anyOf");
    const json_t *alternatives = json_is_array(type) ? type : any;
    if (add_choices(out, json_object_get(schema, "enum")))
        return;
    for (size_t i = 0; i < json_array_size(alternatives) && !out->failed; i++) {
        buffer_add(out, i ? " | " : "");
        if (alternatives == type)
            buffer_add(out, python_type(json_array_get(type, i)));
        else
            add_type(out, json_array_get(any, i), root, depth + 1);
    }
    if (json_array_size(alternatives))
        return;
    buffer_add(out, python_type(type));
    if (text_equals(json_string_value(type), "array") && json_object_size(items)) {
        buffer_add(out, "[");
        add_type(out, items, root, depth + 1);
        buffer_add(out, "]");
    }
}

/* Adds nothing for a type that is not known, or is too long to help. */
static void add_annotation(struct buffer *out, const char *before, const json_t *schema,
                           const json_t *root)
{
    AUTO_BUFFER type = BUFFER(LONGEST_ANNOTATION);
    add_type(&type, schema, root, 0);
    if (!type.failed && !text_equals(type.data, "Any"))
        buffer_printf(out, "%s%s", before, type.data);
}

struct description {
    const json_t *input;
    struct buffer signature;
    struct buffer notes;
    json_t *parameters;
    /* The signature does not tell the whole shape of some argument. */
    bool has_nesting;
};

static void add_parameter(struct description *described, const char *key, bool is_required)
{
    const json_t *schema = json_object_get(json_object_get(described->input, "properties"), key);
    const char *name = signatures_take_name(described->parameters, key, LONGEST_PARAMETER);
    struct buffer *out = &described->signature;
    buffer_printf(out, "%s%s", out->size ? ", " : "", name ? name : "_");
    size_t start = out->size;
    add_annotation(out, ": ", schema, described->input);
    described->has_nesting |= !out->failed && strstr(out->data + start, "dict");
    if (!is_required && buffer_add(out, " = ") &&
        !add_literal(out, json_object_get(schema, "default")))
        buffer_add(out, "...");
    const char *meaning = json_text_or(schema, "description", NULL);
    if (meaning && name)
        buffer_printf(&described->notes, "\n    %s: %s", name, meaning);
}

/* Those that are required come first, as Python wants. True if there may be more. */
static bool add_parameters(struct description *described)
{
    json_t *properties = json_object_get(described->input, "properties"), *each;
    json_auto_t *required = json_object();
    size_t index;
    const char *key;
    json_array_foreach(json_object_get(described->input, "required"), index, each)
        if (json_is_text(each))
            json_object_set(required, json_string_value(each), each);
    json_auto_t *order = json_object();
    json_object_foreach(properties, key, each)
        if (json_object_get(required, key))
            json_object_set(order, key, each);
    json_object_update_missing(order, required);
    json_object_update_missing(order, properties);
    json_object_foreach(order, key, each) {
        if (json_object_size(described->parameters) == MOST_PARAMETERS)
            return true;
        add_parameter(described, key, json_object_get(required, key));
    }
    const json_t *more = json_object_get(described->input, "additionalProperties");
    json_object_foreach((json_t *)described->input, key, each)
        if (text_among(key, "anyOf oneOf allOf $ref patternProperties"))
            return true;
    return json_is_true(more) || json_is_object(more);
}

static json_t *make_doc(const json_t *tool, const struct description *described)
{
    AUTO_BUFFER doc = BUFFER(4 * LONGEST_DOC);
    AUTO_BUFFER schema = BUFFER(LONGEST_SHOWN_SCHEMA);
    const char *text = json_text_or(tool, "description", json_text_or(tool, "title", ""));
    buffer_printf(&doc, "%.*s", (int)LONGEST_DOC, text + strspn(text, " \t\r\n"));
    if (described->notes.size)
        buffer_printf(&doc, "\n\nArgs:%s", described->notes.data);
    if (described->has_nesting && json_write(&schema, described->input, JSON_COMPACT))
        buffer_printf(&doc, "\n\nThe arguments' schema: %s", schema.data);
    return json_from_bytes(buffer_text(&doc), doc.size);
}

json_t *signatures_describe(const json_t *tool)
{
    struct description described = {json_object_get(tool, "inputSchema"), BUFFER(MIB),
                                    BUFFER(LONGEST_DOC / 2), json_object()};
    if (add_parameters(&described)) {
        json_auto_t *taken = json_copy(described.parameters);
        const char *name = signatures_take_name(taken, "more", LONGEST_PARAMETER);
        buffer_printf(&described.signature, "%s**%s", described.signature.size ? ", " : "",
                      name ? name : "_");
        described.has_nesting = true;
    }
    /* Before 2026 a structured result had to be an object, so SDKs wrap any other value. */
    const json_t *output = json_object_get(tool, "outputSchema");
    const json_t *members = json_object_get(output, "properties");
    const json_t *wrapped =
        json_object_size(members) == 1 ? json_object_get(members, "result") : NULL;
    AUTO_BUFFER signature = BUFFER(MIB);
    buffer_printf(&signature, "(%s)", buffer_text(&described.signature));
    add_annotation(&signature, " -> ", wrapped ? wrapped : output, output);
    json_t *made = json_pack("{ss so so sb}", "signature", buffer_text(&signature), "doc",
                             make_doc(tool, &described), "parameters", described.parameters,
                             "is_wrapped", wrapped != NULL);
    buffer_free(&described.signature);
    buffer_free(&described.notes);
    return made;
}

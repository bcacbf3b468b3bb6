/* The file of --templates. */
#include "servers/e2b/e2b.h"
#include "servers/e2b/templates.h"

#include "servers/http/exposure.h"
#include "support/files.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"

/* These choose the kind of place or of kernel, or would have owners share something. */
#define FORBIDDEN_OPTIONS                                                                          \
    "sandbox docker kubernetes executor kernel connection-file container-name allow-input "        \
    "allow-write work-dir temporary-work-dir inner-work-dir bind-dir output-dir "                  \
    "temporary-output-dir undo-files undo-dir undo-budget"
/* Of a list for any other, only the last item would count. */
#define LIST_OPTIONS "env secret allow-host allow-read allow-kernel hide volume add-host cap-add"

static cellkeep_status check_value(const char *option, const json_t *value, cellkeep_error **error)
{
    if (text_among(option, FORBIDDEN_OPTIONS))
        return fail(error, CELLKEEP_INVALID, "a template cannot set '%s'", option);
    if (text_among(option, LIST_OPTIONS) && !json_is_string(value))
        return fail(error, CELLKEEP_INVALID, "'%s' takes a text, or a list of texts", option);
    if (json_is_null(value) || json_is_object(value) || json_is_array(value))
        return fail(error, CELLKEEP_INVALID, "'%s' takes one text or number, or true or false",
                    option);
    if (text_equals(option, "volume") && !text_ends(json_string_value(value), ":ro"))
        return fail(error, CELLKEEP_INVALID, "owners would share a volume; end it with :ro");
    return CELLKEEP_OK;
}

static cellkeep_status apply_value(cellkeep_options *options, const char *option,
                                   const json_t *value, cellkeep_error **error)
{
    TRY(check_value(option, value, error));
    if (!options)
        return CELLKEEP_OK;
    AUTO_FREE char *number = json_is_string(value) ? NULL : json_to_text(value);
    const char *text = json_is_string(value)    ? json_string_value(value)
                       : json_is_boolean(value) ? json_is_true(value) ? "on" : "off"
                                                : number;
    return text ? cellkeep_options_parse(options, option, text, error) : fail_memory(error);
}

cellkeep_status templates_apply(cellkeep_options *options, const json_t *changes,
                                cellkeep_error **error)
{
    const char *option;
    json_t *value;
    json_object_foreach((json_t *)changes, option, value) {
        bool is_list = json_is_array(value) && text_among(option, LIST_OPTIONS);
        for (size_t i = 0; i < (is_list ? json_array_size(value) : 1); i++)
            TRY(apply_value(options, option, is_list ? json_array_get(value, i) : value, error));
    }
    if (options && json_object_get(changes, "tools"))
        cellkeep_options_log_tool_servers(options, STDERR_FILENO);
    return CELLKEEP_OK;
}

json_t *templates_parse(const char *text, size_t size, cellkeep_error **error)
{
    bool is_utf16 = memchr(text, '\0', size);
    if (is_utf16 || text_find_invalid(text, size)) {
        fail(error, CELLKEEP_INVALID, "it is not UTF-8%s", is_utf16 ? ", but may be UTF-16" : "");
        return NULL;
    }
    /* Not json_read, which takes the last of two equal keys, and a text with a NUL. */
    size_t mark = strlen(BYTE_ORDER_MARK);
    mark = size >= mark && memcmp(text, BYTE_ORDER_MARK, mark) == 0 ? mark : 0;
    json_error_t problem;
    json_auto_t *templates = json_loadb(text + mark, size - mark, JSON_REJECT_DUPLICATES, &problem);
    if (!templates) {
        fail(error, CELLKEEP_INVALID, "its JSON is wrong at line %d: %s", problem.line,
             json_error_code(&problem) == json_error_null_character ? "a text holds a NUL"
                                                                    : problem.text);
        return NULL;
    }
    bool is_object = json_is_object(templates);
    const char *name;
    json_t *changes;
    json_object_foreach(templates, name, changes) {
        is_object = is_object && json_is_object(changes);
        if (templates_apply(NULL, changes, error) != CELLKEEP_OK)
            return NULL;
    }
    if (is_object)
        return json_incref(templates);
    fail(error, CELLKEEP_INVALID, "it must be like {\"NAME\": {\"OPTION\": \"VALUE\"}}");
    return NULL;
}

static cellkeep_status try_template(const struct http_settings *settings, const json_t *changes,
                                    cellkeep_error **error)
{
    AUTO(cellkeep_options) *options = cellkeep_options_copy(settings->sessions.options);
    if (!options)
        return fail_memory(error);
    TRY(templates_apply(options, changes, error));
    AUTO(cellkeep_error) *cause = NULL;
    AUTO(cellkeep_executor) *executor = cellkeep_executor_new(options, &cause);
    if (!executor)
        return fail_with(error, &cause);
    struct http_settings changed = *settings;
    changed.sessions.options = options;
    return exposure_check(&changed, error);
}

cellkeep_status e2b_read_templates(struct e2b *e2b, const struct http_settings *settings,
                                   const char *path, cellkeep_error **error)
{
    AUTO_BUFFER text = BUFFER(4 * MIB);
    if (!file_read(path, &text))
        return fail_errno(error, CELLKEEP_INVALID, "cannot read %s", path);
    AUTO(cellkeep_error) *cause = NULL;
    if (!(e2b->templates = templates_parse(buffer_text(&text), text.size, &cause)))
        return fail(error, CELLKEEP_INVALID, "%s: %s", path, cellkeep_error_message(cause));
    const char *name;
    json_t *changes;
    json_object_foreach(e2b->templates, name, changes) {
        if (try_template(settings, changes, &cause) != CELLKEEP_OK)
            return fail(error, cellkeep_error_status(cause), "%s, in the template '%s': %s", path,
                        name, cellkeep_error_message(cause));
    }
    return CELLKEEP_OK;
}

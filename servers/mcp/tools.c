#include "servers/mcp/tools.h"

#include "servers/mcp/arguments.h"
#include "sessions/work_dir.h"
#include "support/text.h"

#define MAX_NAME 64
#define MAX_PATH 1024
/* Up to here, a double holds every whole number. */
#define MAX_COUNT 9e15
/* Some models' APIs refuse a tool whose description is longer. */
#define MAX_DESCRIPTION 1024
#define CONTINUED " The description of code has more."
#define NAME_YOUR_SESSION                                                                          \
    "Choose a session name for this conversation and give it in every call, since others may "     \
    "share this server."

struct parameter {
    const char *name;
    const char *type;
    bool required;
    /* For a name or a path, in characters. */
    int max_length;
    /* NULL where the name says it all: a model reads this with every request. */
    const char *description;
    /* For a string: the only two values that it may have, or NULL. */
    const char *choices[2];
};

static const struct parameter code = {"code", "string", true, 0};
static const struct parameter language = {"language", "string", false, MAX_NAME,
                                          "\"bash\" for shell commands."};
static const struct parameter session = {"session", "string", false, MAX_NAME};
static const struct parameter timeout = {"timeout", "number", false, 0, "Seconds."};
static const struct parameter atomic = {"atomic", "boolean", false, 0,
                                        "On failure, undo changes to variables, not files."};
#define ATOMIC_WITH_FILES "On failure, undo changes to variables and files."
static const struct parameter background = {"background", "boolean", false, 0,
                                            "For long work: return at once; then call wait."};
static const struct parameter handle = {"handle", "string", false, MAX_NAME};
static const struct parameter seconds_to_wait = {"seconds", "number", false, 0,
                                                 "Default 30, most 600."};
static const struct parameter label = {"label", "string", true, MAX_NAME};
static const struct parameter step = {"step", "integer", false, 0, "Its number in history."};
static const struct parameter label_for_step = {"label", "string", false, MAX_NAME,
                                                "Or a checkpoint's name."};
static const struct parameter new_session = {"name", "string", true, MAX_NAME,
                                             "The new session's."};
static const struct parameter path = {"path", "string", true, MAX_PATH,
                                      "Ends in .ipynb, .py or .html."};
static const struct parameter clean = {"clean", "boolean", false, 0,
                                       "Only the steps that led here, with versions and inputs."};
static const struct parameter verify = {"verify", "boolean", false, 0,
                                        "Also replay that afresh, and compare."};
static const struct parameter comment = {"comment", "string", false, 0,
                                         "Markdown to precede it in an export."};
static const struct parameter overwrite = {"overwrite", "boolean", false, 0};

static const struct parameter file = {"path", "string", true, MAX_PATH};
static const struct parameter folder = {"path", "string", false, MAX_PATH, "A folder."};
static const struct parameter content = {"content", "string", true, 0};
static const struct parameter encoding = {"encoding", "string", false, 0, NULL, {"text", "base64"}};
static const struct parameter offset = {"offset", "integer", false, 0, "In bytes."};
static const struct parameter length = {"length", "integer", false, 0};

static const struct definition {
    const char *name;
    const char *title;
    enum {
        NEEDS_NOTHING,
        NEEDS_KERNEL,
        NEEDS_OWN_KERNEL
    } needs;
    enum {
        READS,
        ADDS,
        DESTROYS
    } effect;
    const struct parameter *parameters[8];
    const char *description;
    /* In its place, where the work directory is part of each checkpoint. */
    const char *description_with_files;
} definitions[] = {
    [TOOL_EXECUTE] = {"execute",
                      "Run code",
                      NEEDS_NOTHING,
                      DESTROYS,
                      {&code, &language, &session, &timeout, &atomic, &background, &comment}},
    [TOOL_VARIABLES] = {"variables",
                        "List variables",
                        NEEDS_OWN_KERNEL,
                        READS,
                        {&session},
                        "List variables with their types, shapes and columns."},
    [TOOL_HISTORY] = {"history",
                      "List steps",
                      NEEDS_OWN_KERNEL,
                      READS,
                      {&session},
                      "List the steps so far, what each changed, and which are held for rollback."},
    [TOOL_CHECKPOINT] = {"checkpoint",
                         "Take a checkpoint",
                         NEEDS_OWN_KERNEL,
                         ADDS,
                         {&label, &session},
                         "Keep the present variables under a label, for rollback.",
                         "Keep the present variables and files under a label, for rollback."},
    [TOOL_ROLLBACK] =
        {"rollback",
         "Go back",
         NEEDS_OWN_KERNEL,
         DESTROYS,
         {&step, &label_for_step, &session},
         "Put the variables back as they were after a step. Files stay as they are. It can be "
         "undone.",
         "Put the variables and files back as they were after a step. It can be undone."},
    [TOOL_FORK] = {"fork",
                   "Fork a session",
                   NEEDS_OWN_KERNEL,
                   ADDS,
                   {&new_session, &step, &session},
                   "Copy a session's variables and files into a new, isolated session."},
    [TOOL_DROP_CHECKPOINT] = {"drop_checkpoint",
                              "Drop a checkpoint",
                              NEEDS_OWN_KERNEL,
                              DESTROYS,
                              {&label, &session},
                              "Forget a checkpoint."},
    [TOOL_RESTART] =
        {"restart",
         "Restart a session",
         NEEDS_KERNEL,
         DESTROYS,
         {&session},
         "Start a fresh kernel: variables go, files stay. Not needed after an error or timeout."},
    [TOOL_EXPORT_NOTEBOOK] = {"export_notebook",
                              "Save as a notebook",
                              NEEDS_NOTHING,
                              DESTROYS,
                              {&path, &clean, &verify, &overwrite, &session},
                              "Write a session's code and output to a file in the work directory."},
    [TOOL_CLOSE_SESSION] =
        {"close_session",
         "Close a session",
         NEEDS_NOTHING,
         DESTROYS,
         {&session},
         "End a session and its processes. A temporary work directory goes too."},
    [TOOL_WRITE_FILE] = {"write_file",
                         "Write a file",
                         NEEDS_NOTHING,
                         DESTROYS,
                         {&file, &content, &encoding, &session},
                         "Create or replace a file in the work directory."},
    [TOOL_READ_FILE] = {"read_file",
                        "Read a file",
                        NEEDS_NOTHING,
                        READS,
                        {&file, &offset, &length, &encoding, &session},
                        "Read text or an image from the work directory, or saved long output. "
                        "Other files are described, unless encoding is base64."},
    [TOOL_LIST_FILES] = {"list_files",
                         "List files",
                         NEEDS_NOTHING,
                         READS,
                         {&folder, &session},
                         "List the work directory, with sizes."},
    [TOOL_WAIT] = {"wait",
                   "Wait for a background block",
                   NEEDS_NOTHING,
                   READS,
                   {&handle, &seconds_to_wait, &session},
                   "Wait for a background block; gives its result, or its output so far."},
    [TOOL_INTERRUPT] = {"interrupt",
                        "Stop a background block",
                        NEEDS_NOTHING,
                        DESTROYS,
                        {&handle, &session},
                        "Stop a background block."},
};

const char *tool_name(enum tool tool)
{
    return definitions[tool].name;
}

bool tool_only_reads(enum tool tool)
{
    return definitions[tool].effect == READS;
}

const char *tool_session(const json_t *arguments)
{
    const char *name = json_text_or(arguments, "session", "");
    return *name ? name : DEFAULT_SESSION;
}

static bool has_kernel(const cellkeep_options *options)
{
    return text_equals(cellkeep_options_text(options, CELLKEEP_OPTION_EXECUTOR), "kernel");
}

static bool has_own_kernel(const cellkeep_options *options)
{
    return has_kernel(options) && !cellkeep_options_is_set(options, CELLKEEP_OPTION_KERNEL) &&
           !cellkeep_options_is_set(options, CELLKEEP_OPTION_CONNECTION_FILE);
}

static bool is_offered(const cellkeep_options *options, const struct definition *definition)
{
    return definition->needs == NEEDS_NOTHING ||
           (definition->needs == NEEDS_KERNEL ? has_kernel(options) : has_own_kernel(options));
}

bool tool_find(const cellkeep_options *options, const char *name, enum tool *tool)
{
    for (*tool = 0; *tool < COUNT(definitions); ++*tool)
        if (text_equals(definitions[*tool].name, name))
            return is_offered(options, &definitions[*tool]);
    return false;
}

bool tools_want_names(const struct session_settings *settings, bool shares_default)
{
    return shares_default && settings->max_sessions > 1;
}

static bool undoes_files(const cellkeep_options *options)
{
    return cellkeep_options_flag(options, CELLKEEP_OPTION_UNDO_FILES);
}

/* A model plans by this, so it tells how this very server was started. */
static void describe_allowed_hosts(struct buffer *text, const cellkeep_options *options)
{
    const char *host;
    size_t count = 0;
    for (; (host = cellkeep_options_item(options, CELLKEEP_OPTION_ALLOW_HOST, count)); count++)
        buffer_printf(
            text, "%s%s%s",
            count ? ", " : " Through a proxy that is already set up, it reaches only these hosts: ",
            host, text_equals(host, "pypi") ? " (so pip can install packages)" : "");
    if (count)
        buffer_add(text, ". Only the user can allow others.");
}

static char *describe_execute(const struct session_settings *settings, bool wants_names)
{
    const cellkeep_options *options = settings->options;
    AUTO_BUFFER text = BUFFER(MIB);
    const char *kernel = cellkeep_options_text(options, CELLKEEP_OPTION_KERNEL);
    if (!has_kernel(options))
        buffer_add(&text, "Run Python or shell code in a new process and return what it printed. "
                          "Files persist between calls; variables do not.");
    else if (has_own_kernel(options))
        buffer_add(&text, "Run Python code in a live Jupyter kernel");
    else
        buffer_printf(&text, "Run code in a live Jupyter kernel (%s)",
                      kernel ? kernel : "one that was already running");
    if (has_kernel(options))
        buffer_add(&text, " and return its output, last value and plots. Variables persist, so "
                          "load data once and work in small steps.");
    buffer_add(&text, " It has no stdin.");

    const char *network = cellkeep_options_text(options, CELLKEEP_OPTION_NETWORK);
    bool has_hosts = cellkeep_options_is_set(options, CELLKEEP_OPTION_ALLOW_HOST);
    if (!cellkeep_options_place_is(options, CELLKEEP_PLACE_CLOSED))
        buffer_add(&text, " It runs on the user's own machine, with their files and no sandbox.");
    else if (!cellkeep_options_place_is(options, CELLKEEP_PLACE_CONTAINER))
        buffer_printf(
            &text,
            " It runs in a sandbox, with the user's Python packages but not their home folder%s.",
            has_hosts ? "" : " or the network");
    else
        buffer_printf(
            &text, " It runs in a container%s, in /workspace%s.",
            cellkeep_options_flag(options, CELLKEEP_OPTION_KUBERNETES) ? " on a cluster" : "",
            !has_hosts && (!network || text_equals(network, "none")) ? ", with no network" : "");
    describe_allowed_hosts(&text, options);
    if (settings->work_dir_note)
        buffer_printf(&text, " On this server, %s.", settings->work_dir_note);
    if (work_dir_is_temporary(options))
        buffer_add(&text, " Its work directory is temporary: files go when the session ends.");
    if (cellkeep_options_flag(options, CELLKEEP_OPTION_ATOMIC))
        buffer_printf(&text,
                      " Every call is atomic: if it fails, its changes to variables%s are undone.",
                      undoes_files(options) ? " and to the work directory" : "");
    else if (undoes_files(options))
        buffer_add(&text,
                   " After a crash, the work directory is put back as it was before the call.");
    if (settings->max_sessions > 1)
        buffer_printf(&text,
                      " A new session name starts a separate session. Up to %zu run side by side.",
                      settings->max_sessions);
    if (settings->idle_timeout > 0)
        buffer_printf(&text, " A session that is not used for %g s is closed.",
                      settings->idle_timeout);
    if (wants_names)
        buffer_add(&text, " " NAME_YOUR_SESSION);
    if (settings->code_tools)
        buffer_add(&text, settings->code_tools);
    return buffer_take(&text);
}

/* How much of a long description stays: whole sentences, and no part of a second paragraph. */
static size_t size_that_stays(const char *text)
{
    size_t size = 0;
    for (size_t i = 0; i < MAX_DESCRIPTION - strlen(CONTINUED) && text[i] != '\n'; i++)
        if (text[i] == '.' && (text[i + 1] == ' ' || text[i + 1] == '\n'))
            size = i + 1;
    return size;
}

/* It grows with the server's options, so what does not fit goes on in the argument's description.
 */
static json_t *fit_description(const char *text, json_t *code_schema)
{
    if (!text || strlen(text) <= MAX_DESCRIPTION)
        return json_string(text);
    size_t size = size_that_stays(text);
    json_object_set_new(code_schema, "description",
                        json_string(text + size + strspn(text + size, " ")));
    return json_sprintf("%.*s" CONTINUED, (int)size, text);
}

static void describe_timeout(json_t *schema, const struct session_settings *settings)
{
    double usual = cellkeep_options_number(settings->options, CELLKEEP_OPTION_TIMEOUT);
    double longest = settings->background_timeout;
    AUTO_BUFFER text = BUFFER(KIB);
    buffer_add(&text, timeout.description);
    if (usual > 0)
        buffer_printf(&text, " Default and most: %g.", usual);
    if (longest != usual && longest > 0)
        buffer_printf(&text, " In the background: %g.", longest);
    else if (longest != usual)
        buffer_add(&text, " In the background there is no limit.");
    json_object_set_new(schema, "description", json_string(buffer_text(&text)));
    if (usual > 0 && longest > 0)
        json_object_set_new(schema, "maximum", json_real(usual > longest ? usual : longest));
}

static json_t *describe_parameter(const struct session_settings *settings,
                                  const struct parameter *parameter, bool wants_names)
{
    const char *description = parameter == &session && wants_names ? "Always give it."
                              : parameter == &atomic && undoes_files(settings->options)
                                  ? ATOMIC_WITH_FILES
                                  : parameter->description;
    json_t *schema = json_pack("{ss ss*}", "type", parameter->type, "description", description);
    if (*parameter->choices)
        json_object_set_new(schema, "enum",
                            json_pack("[ss]", parameter->choices[0], parameter->choices[1]));
    if (parameter == &timeout)
        describe_timeout(schema, settings);
    return schema;
}

static json_t *describe_input(const struct session_settings *settings,
                              const struct definition *definition, bool wants_names)
{
    json_t *properties = json_object();
    json_auto_t *required = json_array();
    for (const struct parameter *const *each = definition->parameters; *each; each++) {
        if (*each != &atomic || has_own_kernel(settings->options) ||
            (!has_kernel(settings->options) && undoes_files(settings->options)))
            json_object_set_new(properties, (*each)->name,
                                describe_parameter(settings, *each, wants_names));
        if ((*each)->required)
            json_array_append_new(required, json_string((*each)->name));
    }
    /* Without "additionalProperties", which some models' APIs refuse. */
    return json_pack("{ss so sO*}", "type", "object", "properties", properties, "required",
                     json_array_size(required) ? required : NULL);
}

static json_t *describe_tool(const struct session_settings *settings,
                             const struct definition *definition, bool wants_names, json_t *input)
{
    if (definition->description_with_files && undoes_files(settings->options))
        return json_string(definition->description_with_files);
    if (definition->description)
        return json_string(definition->description);
    AUTO_FREE char *text = describe_execute(settings, wants_names);
    return fit_description(text, json_object_get(json_object_get(input, "properties"), code.name));
}

json_t *tools_describe(const struct session_settings *settings, bool shares_default)
{
    const cellkeep_options *options = settings->options;
    bool wants_names = tools_want_names(settings, shares_default);
    json_t *tools = json_array();
    for (const struct definition *each = definitions; each < definitions + COUNT(definitions);
         each++) {
        if (!is_offered(options, each))
            continue;
        json_t *input = describe_input(settings, each, wants_names);
        json_array_append_new(
            tools, json_pack("{ss ss so so s{sb sb sb}}", "name", each->name, "title", each->title,
                             "description", describe_tool(settings, each, wants_names, input),
                             "inputSchema", input, "annotations", "readOnlyHint",
                             each->effect == READS, "destructiveHint", each->effect == DESTROYS,
                             "openWorldHint", each == &definitions[TOOL_EXECUTE]));
    }
    return tools;
}

static const char *type_of(const json_t *value)
{
    double number;
    if (json_is_boolean(value))
        return "boolean";
    if (json_to_number(value, &number))
        return "number";
    return json_is_text(value) ? "string" : "other";
}

static cellkeep_status check_count(const char *name, const json_t *value, cellkeep_error **error)
{
    double number;
    if (json_to_number(value, &number) && number >= 0 && number <= MAX_COUNT &&
        number == (double)(int64_t)number)
        return CELLKEEP_OK;
    return fail(error, CELLKEEP_INVALID, "%s must be a whole number, 0 or more", name);
}

static cellkeep_status check_value(const struct parameter *parameter, const json_t *value,
                                   cellkeep_error **error)
{
    if (text_equals(parameter->type, "integer"))
        return check_count(parameter->name, value, error);
    if (!text_equals(type_of(value), parameter->type))
        return fail(error, CELLKEEP_INVALID, "%s must be a %s", parameter->name, parameter->type);
    const char *const *choices = parameter->choices;
    if (*choices && !text_equals(json_string_value(value), choices[0]) &&
        !text_equals(json_string_value(value), choices[1]))
        return fail(error, CELLKEEP_INVALID, "%s must be \"%s\" or \"%s\"", parameter->name,
                    choices[0], choices[1]);
    if (parameter->max_length) {
        const char *text = json_string_value(value);
        size_t size = json_string_length(value);
        bool plain = size && text_count_characters(text, size) <= (size_t)parameter->max_length;
        for (size_t i = 0; plain && i < size; i++)
            plain = (unsigned char)text[i] >= ' ';
        if (!plain)
            return fail(error, CELLKEEP_INVALID, "%s must be 1 to %d printable characters",
                        parameter->name, parameter->max_length);
    }
    return CELLKEEP_OK;
}

/* The session holds a block in the background to its own limit. */
static cellkeep_status check_timeout(const cellkeep_options *options, const json_t *arguments,
                                     cellkeep_error **error)
{
    double seconds, ceiling = cellkeep_options_number(options, CELLKEEP_OPTION_TIMEOUT);
    if (!json_to_number(json_object_get(arguments, timeout.name), &seconds))
        return CELLKEEP_OK;
    if (json_is_true(json_object_get(arguments, background.name)))
        return seconds > 0 ? CELLKEEP_OK : fail(error, CELLKEEP_INVALID, "timeout must be above 0");
    if (ceiling > 0 && !(seconds > 0 && seconds <= ceiling))
        return fail(
            error, CELLKEEP_INVALID,
            "timeout must be above 0 and at most %g, the limit that this server was started with",
            ceiling);
    return CELLKEEP_OK;
}

static cellkeep_status check_known(const struct definition *definition, const char *name,
                                   cellkeep_error **error)
{
    AUTO_BUFFER known = BUFFER(KIB);
    for (const struct parameter *const *each = definition->parameters; *each; each++) {
        if (text_equals((*each)->name, name))
            return CELLKEEP_OK;
        buffer_printf(&known, "%s%s", known.size ? ", " : "", (*each)->name);
    }
    return fail(error, CELLKEEP_INVALID, "%s has no argument '%.64s'; it takes %s",
                definition->name, name, buffer_text(&known));
}

cellkeep_status tool_check(const cellkeep_options *options, enum tool tool, json_t *arguments,
                           cellkeep_error **error)
{
    const struct definition *definition = &definitions[tool];
    const char *name;
    json_t *value;
    json_object_foreach(arguments, name, value)
        if (!arguments_can_ignore(arguments, name))
            TRY(check_known(definition, name, error));
    void *next;
    json_object_foreach_safe(arguments, next, name, value) {
        if (check_known(definition, name, NULL) != CELLKEEP_OK)
            json_object_del(arguments, name);
    }
    for (const struct parameter *const *each = definition->parameters; *each; each++) {
        if (!text_equals((*each)->type, "string"))
            arguments_unquote(arguments, (*each)->name);
        if (*each == &content && !text_equals(json_text_or(arguments, encoding.name, ""), "base64"))
            TRY(arguments_write_as_text(arguments, content.name, error));
        value = json_object_get(arguments, (*each)->name);
        /* Models often fill in what they mean to leave out. */
        bool blank = !value || json_is_null(value) ||
                     (json_is_string(value) && !json_string_length(value) && !(*each)->required);
        if (blank && (*each)->required)
            return fail(error, CELLKEEP_INVALID, "%s needs the argument '%s'", definition->name,
                        (*each)->name);
        if (blank)
            json_object_del(arguments, (*each)->name);
        else
            TRY(check_value(*each, value, error));
    }
    return check_timeout(options, arguments, error);
}

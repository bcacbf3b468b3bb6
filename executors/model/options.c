#include "executors/model/options.h"

#include "executors/model/secrets.h"
#include "executors/model/tools_file.h"
#include "support/folder_size.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"

#include <ctype.h>
#include <locale.h>
#include <math.h>

#define MAX_NUMBER 1e15
#define MAX_SECONDS 1e9
#define MAX_TEXT_SIZE (100 * KIB)

enum kind {
    TEXT,
    LIST,
    FLAG,
    SECONDS,
    BYTES,
    NUMBER,
};

enum need {
    NEEDS_DOCKER = 1 << 0,
    /* Not the command executor. */
    NEEDS_KERNEL = 1 << 1,
    /* Not a kernel that is only attached to. */
    NEEDS_LAUNCH = 1 << 2,
    NEEDS_KUBERNETES = 1 << 3,
    NEEDS_SANDBOX = 1 << 4,
    /* Of several places, any one will do. */
    NEEDS_CONTAINER = NEEDS_DOCKER | NEEDS_KUBERNETES,
    NEEDS_ANY_PLACE = NEEDS_CONTAINER | NEEDS_SANDBOX,
};

struct rule {
    const char *name;
    enum kind kind;
    double fallback;
    /* For a text with few values: these, the default first. */
    const char *choices[2];
    unsigned needs;
    bool may_be_empty;
};

#define OPTION(name) [CELLKEEP_OPTION_##name]
/* clang-format off */
static const struct rule rules[] = {
    /* Generated from options.toml by tools/generate-options. */
    OPTION(EXECUTOR) = {"executor", TEXT, .choices = {"kernel", "command"}},
    OPTION(KERNEL) = {"kernel", TEXT, .needs = NEEDS_KERNEL | NEEDS_LAUNCH},
    OPTION(PYTHON) = {"python", TEXT},
    OPTION(CONNECTION_FILE) = {"connection-file", TEXT, .needs = NEEDS_KERNEL},
    OPTION(TRANSPORT) = {"transport", TEXT, .choices = {"ipc", "tcp"}},
    OPTION(TIMEOUT) = {"timeout", SECONDS, .fallback = 60},
    OPTION(GRACE) = {"grace", SECONDS, .fallback = 2},
    OPTION(START_TIMEOUT) = {"start-timeout", SECONDS, .fallback = 60},
    OPTION(WORK_DIR) = {"work-dir", TEXT},
    OPTION(TEMPORARY_WORK_DIR) = {"temporary-work-dir", FLAG},
    OPTION(OUTPUT_DIR) = {"output-dir", TEXT},
    OPTION(MAX_OUTPUT) = {"max-output", BYTES, .fallback = 32 * KIB},
    OPTION(MAX_STRUCTURED) = {"max-structured", BYTES, .fallback = 32 * MIB},
    OPTION(TRACEBACK) = {"traceback", TEXT, .choices = {"short", "full"}},
    OPTION(ENV) = {"env", LIST},
    OPTION(INHERIT_ENV) = {"inherit-env", FLAG},
    OPTION(INIT) = {"init", TEXT, .may_be_empty = true},
    OPTION(PRELOAD) = {"preload", TEXT, .needs = NEEDS_KERNEL, .may_be_empty = true},
    OPTION(ALLOW_INPUT) = {"allow-input", FLAG},
    OPTION(KEEP_CODE) = {"keep-code", FLAG},
    OPTION(CHECKPOINTS) = {"checkpoints", FLAG, .fallback = 1},
    OPTION(CHECKPOINT_MEMORY) = {"checkpoint-memory", BYTES},
    OPTION(ATOMIC) = {"atomic", FLAG},
    OPTION(DOCKER) = {"docker", FLAG, .needs = NEEDS_LAUNCH},
    OPTION(IMAGE) = {"image", TEXT, .needs = NEEDS_CONTAINER},
    OPTION(CONTAINER_NAME) = {"container-name", TEXT, .needs = NEEDS_DOCKER},
    OPTION(BIND_DIR) = {"bind-dir", TEXT, .needs = NEEDS_DOCKER},
    OPTION(VOLUME) = {"volume", LIST, .needs = NEEDS_DOCKER},
    OPTION(ADD_HOST) = {"add-host", LIST, .needs = NEEDS_DOCKER},
    OPTION(GPUS) = {"gpus", TEXT, .needs = NEEDS_CONTAINER},
    OPTION(NETWORK) = {"network", TEXT, .needs = NEEDS_CONTAINER},
    OPTION(MEMORY) = {"memory", BYTES, .needs = NEEDS_CONTAINER | NEEDS_SANDBOX},
    OPTION(CPUS) = {"cpus", NUMBER, .needs = NEEDS_CONTAINER},
    OPTION(PIDS_LIMIT) = {"pids-limit", NUMBER, .fallback = 1024, .needs = NEEDS_DOCKER | NEEDS_SANDBOX},
    OPTION(USER) = {"user", TEXT, .needs = NEEDS_DOCKER, .may_be_empty = true},
    OPTION(CAP_ADD) = {"cap-add", LIST, .needs = NEEDS_DOCKER},
    OPTION(NEW_PRIVILEGES) = {"new-privileges", FLAG, .needs = NEEDS_DOCKER},
    OPTION(DOCKER_INIT) = {"docker-init", FLAG, .fallback = 1, .needs = NEEDS_DOCKER},
    OPTION(READ_ONLY) = {"read-only", FLAG, .needs = NEEDS_DOCKER},
    OPTION(RUNTIME) = {"runtime", TEXT, .needs = NEEDS_DOCKER},
    OPTION(KEEP_CONTAINER) = {"keep-container", FLAG, .needs = NEEDS_DOCKER},
    OPTION(STRICT_ATOMIC) = {"strict-atomic", FLAG},
    OPTION(LINK_TIMEOUT) = {"link-timeout", SECONDS, .fallback = 120},
    OPTION(KUBERNETES) = {"kubernetes", FLAG, .needs = NEEDS_LAUNCH},
    OPTION(KUBE_CONTEXT) = {"kube-context", TEXT, .needs = NEEDS_KUBERNETES},
    OPTION(NAMESPACE) = {"namespace", TEXT, .needs = NEEDS_KUBERNETES},
    OPTION(POD_TEMPLATE) = {"pod-template", TEXT, .needs = NEEDS_KUBERNETES},
    OPTION(SANDBOX) = {"sandbox", FLAG, .needs = NEEDS_LAUNCH},
    OPTION(ALLOW_READ) = {"allow-read", LIST, .needs = NEEDS_CONTAINER | NEEDS_SANDBOX},
    OPTION(ALLOW_WRITE) = {"allow-write", LIST, .needs = NEEDS_CONTAINER | NEEDS_SANDBOX},
    OPTION(TEMPORARY_OUTPUT_DIR) = {"temporary-output-dir", FLAG},
    OPTION(ALLOW_HOST) = {"allow-host", LIST, .needs = NEEDS_CONTAINER | NEEDS_SANDBOX},
    OPTION(MAX_TOOL_ARGUMENTS) = {"max-tool-arguments", BYTES, .fallback = 256 * MIB},
    OPTION(UNDO_FILES) = {"undo-files", FLAG, .needs = NEEDS_LAUNCH},
    OPTION(UNDO_DIR) = {"undo-dir", TEXT},
    OPTION(UNDO_BUDGET) = {"undo-budget", BYTES, .fallback = 2 * GIB},
    OPTION(HIDE) = {"hide", LIST, .needs = NEEDS_CONTAINER | NEEDS_SANDBOX},
    OPTION(RESUME) = {"resume", TEXT},
    OPTION(TOOLS) = {"tools", TEXT, .needs = NEEDS_KERNEL},
    OPTION(SECRET) = {"secret", LIST},
    OPTION(DISK) = {"disk", BYTES, .needs = NEEDS_CONTAINER | NEEDS_SANDBOX},
    OPTION(PORTABLE) = {"portable", FLAG},
    OPTION(INNER_WORK_DIR) = {"inner-work-dir", TEXT, .needs = NEEDS_CONTAINER | NEEDS_SANDBOX},
    OPTION(HISTORY_MEMORY) = {"history-memory", BYTES},
    OPTION(ALLOW_KERNEL) = {"allow-kernel", LIST, .needs = NEEDS_SANDBOX},
    /* End of what is generated. */
};
/* clang-format on */

struct cellkeep_options {
    json_t *values[COUNT(rules)];
    json_t *tools;
    json_t *tools_file;
    json_t *shared_limits;
    /* As the lists of the options "env" and "secret". */
    json_t *inner_env, *inner_secrets;
    bool holds_server_calls;
    char *isolated_at;
    json_t *spared_folder;
};

cellkeep_options *cellkeep_options_new(void)
{
    return calloc(1, sizeof(cellkeep_options));
}

static bool copy_part(json_t **copy, const json_t *part)
{
    return !part || (*copy = json_deep_copy(part));
}

cellkeep_options *cellkeep_options_copy(const cellkeep_options *options)
{
    AUTO(cellkeep_options) *copy = cellkeep_options_new();
    if (!copy || !options)
        return TAKE(copy);
    for (size_t i = 0; i < COUNT(rules); i++)
        if (!copy_part(&copy->values[i], options->values[i]))
            return NULL;
    if (options->isolated_at && !(copy->isolated_at = strdup(options->isolated_at)))
        return NULL;
    copy->holds_server_calls = options->holds_server_calls;
    bool is_whole = copy_part(&copy->tools, options->tools) &&
                    copy_part(&copy->tools_file, options->tools_file) &&
                    copy_part(&copy->shared_limits, options->shared_limits) &&
                    copy_part(&copy->spared_folder, options->spared_folder) &&
                    copy_part(&copy->inner_env, options->inner_env) &&
                    copy_part(&copy->inner_secrets, options->inner_secrets);
    return is_whole ? TAKE(copy) : NULL;
}

void cellkeep_options_free(cellkeep_options *options)
{
    if (!options)
        return;
    for (size_t i = 0; i < COUNT(rules); i++)
        json_decref(options->values[i]);
    json_decref(options->tools);
    json_decref(options->tools_file);
    json_decref(options->shared_limits);
    json_decref(options->inner_env);
    json_decref(options->inner_secrets);
    json_decref(options->spared_folder);
    free(options->isolated_at);
    free(options);
}

json_t *options_tools(const cellkeep_options *options)
{
    return options->tools;
}

const json_t *options_tools_file(const cellkeep_options *options)
{
    return cellkeep_options_is_set(options, CELLKEEP_OPTION_TOOLS) ? options->tools_file : NULL;
}

void cellkeep_options_hold_server_calls(cellkeep_options *options, bool hold)
{
    options->holds_server_calls = hold;
}

bool options_hold_server_calls(const cellkeep_options *options)
{
    return options->holds_server_calls;
}

const json_t *options_shared_limits(const cellkeep_options *options)
{
    return options->shared_limits;
}

void options_put_shared_limits(cellkeep_options *options, json_t *limits)
{
    json_decref(options->shared_limits);
    options->shared_limits = limits;
}

bool options_put_tool(cellkeep_options *options, const char *name, json_t *tool)
{
    if (!options->tools)
        options->tools = json_object();
    return json_object_set_new(options->tools, name, tool) == 0;
}

static cellkeep_status check_kind(cellkeep_option option, enum kind first, enum kind last,
                                  cellkeep_error **error)
{
    if ((size_t)option >= COUNT(rules))
        return fail(error, CELLKEEP_INVALID, "this version has no option number %d", (int)option);
    if (rules[option].kind < first || rules[option].kind > last)
        return fail(error, CELLKEEP_INVALID, "%s takes a value of another type",
                    rules[option].name);
    return CELLKEEP_OK;
}

static cellkeep_status store(cellkeep_options *options, cellkeep_option option, json_t *value,
                             cellkeep_error **error)
{
    if (!value)
        return fail_memory(error);
    json_decref(options->values[option]);
    options->values[option] = value;
    return CELLKEEP_OK;
}

static cellkeep_status check_text(cellkeep_option option, const char *value, cellkeep_error **error)
{
    const struct rule *rule = &rules[option];
    size_t limit = option == CELLKEEP_OPTION_PRELOAD ? CELLKEEP_MAX_CODE_SIZE : MAX_TEXT_SIZE;
    if (strlen(value) > limit)
        return fail(error, CELLKEEP_INVALID, "%s is over %zu KiB", rule->name, limit / KIB);
    if (text_find_invalid(value, strlen(value)))
        return fail(error, CELLKEEP_INVALID, "%s is not UTF-8", rule->name);
    if (rule->choices[0] && !text_equals(value, rule->choices[0]) &&
        !text_equals(value, rule->choices[1]))
        return fail(error, CELLKEEP_INVALID, "%s is %s or %s, not '%s'", rule->name,
                    rule->choices[0], rule->choices[1], value);
    if (!*value && !rule->may_be_empty)
        return fail(error, CELLKEEP_INVALID, "%s is empty", rule->name);
    if ((option == CELLKEEP_OPTION_ENV || option == CELLKEEP_OPTION_SECRET) && *value == '=')
        return fail(error, CELLKEEP_INVALID, "%s is NAME or NAME=VALUE, and the name is missing",
                    rule->name);
    return CELLKEEP_OK;
}

cellkeep_status cellkeep_options_set_text(cellkeep_options *options, cellkeep_option option,
                                          const char *value, cellkeep_error **error)
{
    TRY(check_kind(option, TEXT, LIST, error));
    json_t **slot = &options->values[option];
    if (!value) {
        json_decref(TAKE(*slot));
        return CELLKEEP_OK;
    }
    TRY(check_text(option, value, error));
    /* Now and only now, so that no later session runs what has been written there since. */
    if (option == CELLKEEP_OPTION_TOOLS) {
        json_t *file = tools_file_read(value, error);
        if (!file)
            return CELLKEEP_INVALID;
        json_decref(options->tools_file);
        options->tools_file = file;
    }
    if (rules[option].kind == TEXT)
        return store(options, option, json_string(value), error);
    if (!*slot)
        *slot = json_array();
    return json_array_append_new(*slot, json_string(value)) < 0 ? fail_memory(error) : CELLKEEP_OK;
}

cellkeep_status cellkeep_options_add_inner_variable(cellkeep_options *options, const char *variable,
                                                    bool is_secret, cellkeep_error **error)
{
    TRY(check_text(is_secret ? CELLKEEP_OPTION_SECRET : CELLKEEP_OPTION_ENV, variable, error));
    if (!strchr(variable, '='))
        return fail(error, CELLKEEP_INVALID, "the variable %.200s needs a value", variable);
    json_t **list = is_secret ? &options->inner_secrets : &options->inner_env;
    if (!*list)
        *list = json_array();
    return json_array_append_new(*list, json_string(variable)) < 0 ? fail_memory(error)
                                                                   : CELLKEEP_OK;
}

const json_t *options_inner_list(const cellkeep_options *options, cellkeep_option option)
{
    if (!options)
        return NULL;
    return option == CELLKEEP_OPTION_SECRET ? options->inner_secrets : options->inner_env;
}

static cellkeep_status check_number(const char *name, double value, double most,
                                    cellkeep_error **error)
{
    if (!(value >= 0))
        return fail(error, CELLKEEP_INVALID, "%s must be 0 or more, not %g", name, value);
    if (value > most)
        return fail(error, CELLKEEP_INVALID, "%s must be at most %g, not %g", name, most, value);
    return CELLKEEP_OK;
}

cellkeep_status options_check_seconds(const char *name, double seconds, cellkeep_error **error)
{
    return check_number(name, seconds, MAX_SECONDS, error);
}

cellkeep_status cellkeep_options_set_number(cellkeep_options *options, cellkeep_option option,
                                            double value, cellkeep_error **error)
{
    TRY(check_kind(option, SECONDS, NUMBER, error));
    const struct rule *rule = &rules[option];
    TRY(check_number(rule->name, value, rule->kind == BYTES ? MAX_NUMBER : MAX_SECONDS, error));
    return store(options, option, json_real(rule->kind == BYTES ? ceil(value) : value), error);
}

cellkeep_status cellkeep_options_set_flag(cellkeep_options *options, cellkeep_option option,
                                          bool value, cellkeep_error **error)
{
    TRY(check_kind(option, FLAG, FLAG, error));
    return store(options, option, json_boolean(value), error);
}

static cellkeep_status parse_number(cellkeep_options *options, cellkeep_option option,
                                    const char *value, cellkeep_error **error)
{
    static const char units[] = "kmgt";
    static const char *const wanted[] = {[SECONDS] = "seconds, such as 2.5",
                                         [BYTES] = "a size, such as 4096 or 512m",
                                         [NUMBER] = "a number"};
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain)
        return fail_memory(error);
    char *rest;
    double number = strtod_l(value, &rest, plain);
    freelocale(plain);
    bool parsed = rest > value;
    const char *unit = *rest ? strchr(units, tolower((unsigned char)*rest)) : NULL;
    if (rules[option].kind == BYTES && unit) {
        number = ldexp(number, 10 * (int)(unit - units + 1));
        rest += 1 + (rest[1] == 'i');
    }
    rest += rules[option].kind == BYTES && tolower((unsigned char)*rest) == 'b';
    if (!parsed || *rest)
        return fail(error, CELLKEEP_INVALID, "%s takes %s, not '%s'", rules[option].name,
                    wanted[rules[option].kind], value);
    return cellkeep_options_set_number(options, option, number, error);
}

cellkeep_status cellkeep_options_parse(cellkeep_options *options, const char *name,
                                       const char *value, cellkeep_error **error)
{
    size_t index = 0;
    while (index < COUNT(rules) && !text_equals(rules[index].name, name))
        index++;
    if (index == COUNT(rules))
        return fail(error, CELLKEEP_INVALID, "there is no option '%s'", name);
    cellkeep_option option = (cellkeep_option)index;
    if (rules[option].kind <= LIST)
        return cellkeep_options_set_text(options, option, value, error);
    if (rules[option].kind != FLAG)
        return parse_number(options, option, value ? value : "", error);
    if (value && !text_among(value, "on off"))
        return fail(error, CELLKEEP_INVALID, "%s is on or off, not '%s'", name, value);
    return cellkeep_options_set_flag(options, option, !text_equals(value, "off"), error);
}

static const json_t *value_of(const cellkeep_options *options, cellkeep_option option)
{
    return options && (size_t)option < COUNT(rules) ? options->values[option] : NULL;
}

bool cellkeep_options_is_set(const cellkeep_options *options, cellkeep_option option)
{
    return value_of(options, option);
}

const char *cellkeep_options_text(const cellkeep_options *options, cellkeep_option option)
{
    const json_t *value = value_of(options, option);
    return value || (size_t)option >= COUNT(rules) ? json_string_value(value)
                                                   : rules[option].choices[0];
}

const char *cellkeep_options_item(const cellkeep_options *options, cellkeep_option option,
                                  size_t index)
{
    return json_string_value(json_array_get(value_of(options, option), index));
}

double cellkeep_options_number(const cellkeep_options *options, cellkeep_option option)
{
    const json_t *value = value_of(options, option);
    return value || (size_t)option >= COUNT(rules) ? json_real_value(value)
                                                   : rules[option].fallback;
}

bool cellkeep_options_flag(const cellkeep_options *options, cellkeep_option option)
{
    const json_t *value = value_of(options, option);
    if (!value && option == CELLKEEP_OPTION_ATOMIC)
        value = value_of(options, CELLKEEP_OPTION_STRICT_ATOMIC);
    return value ? json_is_true(value) : cellkeep_options_number(options, option) > 0;
}

const json_t *options_list(const cellkeep_options *options, cellkeep_option option)
{
    return value_of(options, option);
}

void options_unset(cellkeep_options *options, cellkeep_option option)
{
    json_decref(TAKE(options->values[option]));
}

bool options_are_command(const cellkeep_options *options)
{
    return text_equals(cellkeep_options_text(options, CELLKEEP_OPTION_EXECUTOR), "command");
}

/* Set, and not merely switched off. */
static bool is_asked_for(const cellkeep_options *options, cellkeep_option option)
{
    return options->values[option] && !json_is_false(options->values[option]);
}

/* The name of the first option that is asked for and has that need, or NULL. */
static const char *first_needing(const cellkeep_options *options, unsigned need)
{
    for (size_t i = 0; i < COUNT(rules); i++)
        if (rules[i].needs & need && is_asked_for(options, (cellkeep_option)i))
            return rules[i].name;
    return NULL;
}

/* The places that the options ask for, as needs; zero for the host. */
static unsigned places_of(const cellkeep_options *options)
{
    return (cellkeep_options_flag(options, CELLKEEP_OPTION_SANDBOX) ? NEEDS_SANDBOX : 0) |
           (cellkeep_options_flag(options, CELLKEEP_OPTION_DOCKER) ? NEEDS_DOCKER : 0) |
           (cellkeep_options_flag(options, CELLKEEP_OPTION_KUBERNETES) ? NEEDS_KUBERNETES : 0);
}

bool cellkeep_options_place_is(const cellkeep_options *options, cellkeep_place_trait trait)
{
    switch (trait) {
    case CELLKEEP_PLACE_CLOSED:
        return places_of(options);
    case CELLKEEP_PLACE_CONTAINER:
        return places_of(options) & NEEDS_CONTAINER;
    case CELLKEEP_PLACE_TEMPORARY:
        return !cellkeep_options_is_set(options, CELLKEEP_OPTION_WORK_DIR) &&
               (cellkeep_options_flag(options, CELLKEEP_OPTION_TEMPORARY_WORK_DIR) ||
                places_of(options));
    }
    return false;
}

/* Of a list of paths, those outside the folder. Any other is in the fork's copy, or left out. */
static json_t *paths_outside(json_t *paths, const char *folder)
{
    for (size_t i = json_array_size(paths); folder && i--;) {
        AUTO_FREE char *real = realpath(json_string_value(json_array_get(paths, i)), NULL);
        if (!real || folder_holds(folder, real))
            json_array_remove(paths, i);
    }
    if (json_array_size(paths))
        return paths;
    json_decref(paths);
    return NULL;
}

static char *find_lasting_work_dir(const cellkeep_options *options)
{
    const char *given = cellkeep_options_text(options, CELLKEEP_OPTION_WORK_DIR);
    return cellkeep_options_place_is(options, CELLKEEP_PLACE_TEMPORARY)
               ? NULL
               : realpath(given ? given : ".", NULL);
}

static bool is_plain_path(const char *path)
{
    return *path == '/' && !text_ends(path, "/") && !strstr(path, "/.") && !strstr(path, "//") &&
           !strchr(path, ':');
}

cellkeep_status options_part_from_source(cellkeep_options *options, cellkeep_error **error)
{
    AUTO_FREE char *work_dir = find_lasting_work_dir(options);
    json_t **values = options->values, **readable = &values[CELLKEEP_OPTION_ALLOW_READ];
    json_decref(TAKE(values[CELLKEEP_OPTION_WORK_DIR]));
    json_decref(TAKE(values[CELLKEEP_OPTION_CONTAINER_NAME]));
    json_auto_t *writable = TAKE(values[CELLKEEP_OPTION_ALLOW_WRITE]);
    *readable = *readable ? *readable : json_array();
    if (writable && json_array_extend(*readable, writable) < 0)
        return fail_memory(error);
    *readable = paths_outside(*readable, work_dir);
    values[CELLKEEP_OPTION_HIDE] = paths_outside(values[CELLKEEP_OPTION_HIDE], work_dir);
    if (work_dir && is_plain_path(work_dir) && places_of(options) & NEEDS_SANDBOX)
        TRY(cellkeep_options_set_text(options, CELLKEEP_OPTION_INNER_WORK_DIR, work_dir, error));
    return cellkeep_options_set_flag(options, CELLKEEP_OPTION_TEMPORARY_WORK_DIR, true, error);
}

cellkeep_status cellkeep_options_isolate(cellkeep_options *options, cellkeep_error **error)
{
    AUTO_FREE char *work_dir = find_lasting_work_dir(options);
    if (!options->isolated_at && !(options->isolated_at = strdup(work_dir ? work_dir : "")))
        return fail_memory(error);
    return options_part_from_source(options, error);
}

const char *options_isolated_at(const cellkeep_options *options)
{
    return options ? options->isolated_at : NULL;
}

bool options_spare_folder(cellkeep_options *options, const char *path)
{
    json_decref(options->spared_folder);
    return (options->spared_folder = json_string_nocheck(path));
}

const char *options_spared_folder(const cellkeep_options *options)
{
    return options ? json_string_value(options->spared_folder) : NULL;
}

static const char *flag_for(unsigned places)
{
    if (places & NEEDS_DOCKER)
        return "--docker";
    return places & NEEDS_SANDBOX ? "--sandbox" : "--kubernetes";
}

static cellkeep_status refuse_in(unsigned place, const struct rule *rule, cellkeep_error **error)
{
    unsigned wanted = rule->needs & NEEDS_ANY_PLACE;
    if (place == NEEDS_KUBERNETES && wanted & NEEDS_DOCKER)
        return fail(error, CELLKEEP_INVALID,
                    "--%s is for Docker alone; --pod-template sets the rest of a Pod", rule->name);
    if (place)
        return fail(error, CELLKEEP_INVALID, "--%s does not go with %s; it needs %s", rule->name,
                    flag_for(place), flag_for(wanted));
    if (wanted & NEEDS_DOCKER && wanted & NEEDS_SANDBOX)
        return fail(error, CELLKEEP_INVALID,
                    "--%s applies to a closed place: add --docker or --sandbox", rule->name);
    const char *thing = wanted == NEEDS_KUBERNETES ? "Pod" : "container";
    return fail(error, CELLKEEP_INVALID, "--%s applies to a %s: add %s", rule->name,
                wanted == NEEDS_SANDBOX ? "sandbox" : thing, flag_for(wanted));
}

static cellkeep_status check_place(const cellkeep_options *options, cellkeep_error **error)
{
    unsigned places = places_of(options);
    if (__builtin_popcount(places) > 1)
        return fail(error, CELLKEEP_INVALID, "%s does not go with %s", flag_for(places),
                    places & NEEDS_KUBERNETES ? "--kubernetes" : "--sandbox");
    for (size_t i = 0; i < COUNT(rules); i++)
        if (rules[i].needs & NEEDS_ANY_PLACE && !(rules[i].needs & places) &&
            is_asked_for(options, (cellkeep_option)i))
            return refuse_in(places, &rules[i], error);
    return CELLKEEP_OK;
}

/* The rules that protect a user's own folder go by its own path. */
static cellkeep_status check_inner_work_dir(const cellkeep_options *options, cellkeep_error **error)
{
    const char *path = cellkeep_options_text(options, CELLKEEP_OPTION_INNER_WORK_DIR);
    if (!path)
        return CELLKEEP_OK;
    if (is_asked_for(options, CELLKEEP_OPTION_WORK_DIR))
        return fail(error, CELLKEEP_INVALID, "--inner-work-dir does not go with --work-dir");
    if (!is_plain_path(path))
        return fail(error, CELLKEEP_INVALID,
                    "--inner-work-dir takes a plain absolute path, such as /home/user");
    return CELLKEEP_OK;
}

cellkeep_status options_check(const cellkeep_options *options, cellkeep_error **error)
{
    const char *for_kernel = first_needing(options, NEEDS_KERNEL);
    if (for_kernel && options_are_command(options))
        return fail(error, CELLKEEP_INVALID, "--%s needs a kernel, not --executor command",
                    for_kernel);
    const char *for_launch = first_needing(options, NEEDS_LAUNCH);
    bool attached = is_asked_for(options, CELLKEEP_OPTION_CONNECTION_FILE);
    if (for_launch && attached)
        return fail(error, CELLKEEP_INVALID, "--%s does not go with --connection-file", for_launch);
    bool strict = is_asked_for(options, CELLKEEP_OPTION_STRICT_ATOMIC);
    if (strict && !cellkeep_options_flag(options, CELLKEEP_OPTION_ATOMIC))
        return fail(error, CELLKEEP_INVALID, "--strict-atomic does not go with --atomic=off");
    bool undoes_files = is_asked_for(options, CELLKEEP_OPTION_UNDO_FILES);
    if (!undoes_files && (is_asked_for(options, CELLKEEP_OPTION_UNDO_DIR) ||
                          is_asked_for(options, CELLKEEP_OPTION_UNDO_BUDGET)))
        return fail(error, CELLKEEP_INVALID, "--undo-dir and --undo-budget need --undo-files");
    if (cellkeep_options_flag(options, CELLKEEP_OPTION_ATOMIC) &&
        !(undoes_files && options_are_command(options)) &&
        (options_are_command(options) || attached ||
         is_asked_for(options, CELLKEEP_OPTION_KERNEL) ||
         !cellkeep_options_flag(options, CELLKEEP_OPTION_CHECKPOINTS)))
        return fail(error, CELLKEEP_INVALID,
                    "--%s needs the bundled Python kernel with checkpoints on",
                    strict ? "strict-atomic" : "atomic");
    TRY(secrets_check(options, error));
    TRY(check_inner_work_dir(options, error));
    return check_place(options, error);
}

#include "servers/http/remote/choices.h"

#include "servers/http/remote/request.h"

#include <sys/param.h>

#define TEMPORARY_WORK_DIR "temporary-work-dir"

enum rule {
    AS_GIVEN,
    TIME_LIMIT,
    /* A size that the server's memory has to hold. */
    SIZE_LIMIT,
    VARIABLE,
    /* Code that runs after the server's own. */
    SEQUEL,
    OWN_FOLDER,
};

static const struct choice {
    const char *name;
    cellkeep_option option;
    enum rule rule;
} allowed[] = {
    {"executor", CELLKEEP_OPTION_EXECUTOR, AS_GIVEN},
    {"traceback", CELLKEEP_OPTION_TRACEBACK, AS_GIVEN},
    {"allow-input", CELLKEEP_OPTION_ALLOW_INPUT, AS_GIVEN},
    {"keep-code", CELLKEEP_OPTION_KEEP_CODE, AS_GIVEN},
    {"checkpoints", CELLKEEP_OPTION_CHECKPOINTS, AS_GIVEN},
    {"atomic", CELLKEEP_OPTION_ATOMIC, AS_GIVEN},
    {"strict-atomic", CELLKEEP_OPTION_STRICT_ATOMIC, AS_GIVEN},
    {"portable", CELLKEEP_OPTION_PORTABLE, AS_GIVEN},
    {"timeout", CELLKEEP_OPTION_TIMEOUT, TIME_LIMIT},
    {"start-timeout", CELLKEEP_OPTION_START_TIMEOUT, TIME_LIMIT},
    {"grace", CELLKEEP_OPTION_GRACE, TIME_LIMIT},
    {"max-output", CELLKEEP_OPTION_MAX_OUTPUT, SIZE_LIMIT},
    {"max-structured", CELLKEEP_OPTION_MAX_STRUCTURED, SIZE_LIMIT},
    {"max-tool-arguments", CELLKEEP_OPTION_MAX_TOOL_ARGUMENTS, SIZE_LIMIT},
    {"env", CELLKEEP_OPTION_ENV, VARIABLE},
    {"secret", CELLKEEP_OPTION_SECRET, VARIABLE},
    {"init", CELLKEEP_OPTION_INIT, SEQUEL},
    {"preload", CELLKEEP_OPTION_PRELOAD, SEQUEL},
    {TEMPORARY_WORK_DIR, CELLKEEP_OPTION_TEMPORARY_WORK_DIR, OWN_FOLDER},
};

/* For limits, of which 0 is none. */
static double looser(double one, double other)
{
    return one && other ? MAX(one, other) : 0;
}

static double ceiling_of(cellkeep_option option, const struct session_settings *settings)
{
    double own = cellkeep_options_number(settings->options, option);
    switch (option) {
    case CELLKEEP_OPTION_TIMEOUT:
    case CELLKEEP_OPTION_START_TIMEOUT:
        return looser(own, settings->background_timeout);
    case CELLKEEP_OPTION_GRACE:
        return settings->background_timeout ? MAX(own, settings->background_timeout) : 0;
    case CELLKEEP_OPTION_MAX_OUTPUT:
        return looser(own,
                      cellkeep_options_number(settings->options, CELLKEEP_OPTION_MAX_STRUCTURED));
    default:
        return own;
    }
}

static cellkeep_status limit(const struct choice *choice, double *number,
                             const struct session_settings *settings, cellkeep_error **error)
{
    double ceiling = ceiling_of(choice->option, settings);
    if (!*number && choice->option != CELLKEEP_OPTION_GRACE)
        *number = ceiling;
    if (ceiling && *number > ceiling)
        return fail(error, CELLKEEP_INVALID, "on this server, %s can be at most %.15g %s",
                    choice->name, ceiling, choice->rule == TIME_LIMIT ? "seconds" : "bytes");
    return CELLKEEP_OK;
}

cellkeep_status choices_limit_timeout(double *seconds, const struct session_settings *settings,
                                      cellkeep_error **error)
{
    static const struct choice timeout = {"timeout", CELLKEEP_OPTION_TIMEOUT, TIME_LIMIT};
    if (*seconds < 0)
        return fail(error, CELLKEEP_INVALID, "timeout must be 0 or more, not %g", *seconds);
    return limit(&timeout, seconds, settings, error);
}

static cellkeep_status add_sequel(cellkeep_options *options, cellkeep_option option,
                                  const char *sequel, cellkeep_error **error)
{
    const char *first = cellkeep_options_text(options, option);
    if (!first || !*first)
        return cellkeep_options_set_text(options, option, sequel, error);
    AUTO_FREE char *both = option == CELLKEEP_OPTION_INIT
                               ? text_format("(%s\n) || exit\n%s", first, sequel)
                               : text_format("%s\n%s", first, sequel);
    return both ? cellkeep_options_set_text(options, option, both, error) : fail_memory(error);
}

static cellkeep_status apply(const struct choice *choice, const char *value,
                             const struct session_settings *settings, cellkeep_options *options,
                             cellkeep_error **error)
{
    cellkeep_option option = choice->option;
    switch (choice->rule) {
    case AS_GIVEN:
        return cellkeep_options_parse(options, choice->name, value, error);
    case VARIABLE:
        return cellkeep_options_add_inner_variable(options, value, option == CELLKEEP_OPTION_SECRET,
                                                   error);
    case SEQUEL:
        return add_sequel(options, option, value, error);
    case OWN_FOLDER:
        if (!text_equals(value, "on"))
            return CELLKEEP_OK;
        TRY(cellkeep_options_set_text(options, CELLKEEP_OPTION_BIND_DIR, NULL, error));
        return cellkeep_options_set_text(options, CELLKEEP_OPTION_WORK_DIR, NULL, error);
    default:
        TRY(cellkeep_options_parse(options, choice->name, value, error));
        double number = cellkeep_options_number(options, option);
        TRY(limit(choice, &number, settings, error));
        return cellkeep_options_set_number(options, option, number, error);
    }
}

cellkeep_status choices_apply(json_t *choices, const struct session_settings *settings,
                              cellkeep_options *options, cellkeep_error **error)
{
    const char *name;
    json_t *values, *value;
    json_object_foreach(choices, name, values) {
        const struct choice *choice = allowed;
        while (choice < allowed + COUNT(allowed) && !text_equals(choice->name, name))
            choice++;
        if (choice == allowed + COUNT(allowed))
            return fail(error, CELLKEEP_INVALID,
                        "the option %.64s is the server's to set, as a flag of 'cellkeep serve'; "
                        "leave it out here",
                        name);
        if (!json_is_array(values) || (json_array_size(values) > 1 && choice->rule != VARIABLE))
            return fail(error, CELLKEEP_INVALID, "%s takes a list with one value", name);
        size_t index;
        json_array_foreach(values, index, value) {
            if (!remote_text(value))
                return fail(error, CELLKEEP_INVALID, "%s must be text without a NUL", name);
            TRY(apply(choice, remote_text(value), settings, options, error));
        }
    }
    return CELLKEEP_OK;
}

bool choices_change_nothing(const json_t *choices, const struct session_settings *settings)
{
    bool is_so_anyway = json_object_get(choices, TEMPORARY_WORK_DIR) &&
                        !cellkeep_options_is_set(settings->options, CELLKEEP_OPTION_WORK_DIR);
    return json_object_size(choices) == is_so_anyway;
}

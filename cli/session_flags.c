#include "cli/session_flags.h"

#include "support/handles.h"

#include <string.h>

#define DEFAULT_BACKGROUND_SECONDS 3600

cellkeep_status session_flags_read_seconds(const struct arguments *arguments, const char *name,
                                           double *seconds, cellkeep_error **error)
{
    const char *text = arguments_value(arguments, name);
    if (!text)
        return CELLKEEP_OK;
    AUTO(cellkeep_options) *scratch = cellkeep_options_new();
    AUTO(cellkeep_error) *cause = NULL;
    if (!scratch)
        return fail_memory(error);
    if (cellkeep_options_parse(scratch, "timeout", text, &cause) != CELLKEEP_OK) {
        /* The message begins with the name that was parsed. */
        const char *message = cellkeep_error_message(cause);
        return fail(error, CELLKEEP_INVALID, "--%s%s", name, message + strcspn(message, " "));
    }
    *seconds = cellkeep_options_number(scratch, CELLKEEP_OPTION_TIMEOUT);
    return CELLKEEP_OK;
}

cellkeep_status session_flags_read_background(const struct arguments *arguments,
                                              struct session_settings *settings,
                                              cellkeep_error **error)
{
    /* Whoever gave --timeout meant it for every block, unless they say otherwise. */
    const cellkeep_options *options = arguments->options;
    settings->background_timeout = cellkeep_options_is_set(options, CELLKEEP_OPTION_TIMEOUT)
                                       ? cellkeep_options_number(options, CELLKEEP_OPTION_TIMEOUT)
                                       : DEFAULT_BACKGROUND_SECONDS;
    return session_flags_read_seconds(arguments, "background-timeout",
                                      &settings->background_timeout, error);
}

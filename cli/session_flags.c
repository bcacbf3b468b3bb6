#include "cli/session_flags.h"

#include "support/handles.h"

#include <string.h>

#define DEFAULT_BACKGROUND_SECONDS 3600
#define DEFAULT_STATE_QUOTA (10 * GIB)
#define DEFAULT_STATE_SECONDS (30 * 24 * 3600)

/* Reads the flag as the executor's `option`, which is called `like`. */
static cellkeep_status read_number(const struct arguments *arguments, const char *name,
                                   const char *like, cellkeep_option option, double *number,
                                   cellkeep_error **error)
{
    const char *text = arguments_value(arguments, name);
    if (!text)
        return CELLKEEP_OK;
    AUTO(cellkeep_options) *scratch = cellkeep_options_new();
    AUTO(cellkeep_error) *cause = NULL;
    if (!scratch)
        return fail_memory(error);
    if (cellkeep_options_parse(scratch, like, text, &cause) != CELLKEEP_OK) {
        /* The message begins with the name that was parsed. */
        const char *message = cellkeep_error_message(cause);
        return fail(error, CELLKEEP_INVALID, "--%s%s", name, message + strcspn(message, " "));
    }
    *number = cellkeep_options_number(scratch, option);
    return CELLKEEP_OK;
}

cellkeep_status session_flags_read_seconds(const struct arguments *arguments, const char *name,
                                           double *seconds, cellkeep_error **error)
{
    return read_number(arguments, name, "timeout", CELLKEEP_OPTION_TIMEOUT, seconds, error);
}

cellkeep_status session_flags_read_size(const struct arguments *arguments, const char *name,
                                        size_t *size, cellkeep_error **error)
{
    double bytes = (double)*size;
    TRY(read_number(arguments, name, "max-output", CELLKEEP_OPTION_MAX_OUTPUT, &bytes, error));
    if (bytes < 1)
        return fail(error, CELLKEEP_INVALID, "--%s takes a size above 0", name);
    *size = (size_t)bytes;
    return CELLKEEP_OK;
}

cellkeep_status session_flags_read_count(const struct arguments *arguments, const char *name,
                                         size_t least, size_t most, size_t *count,
                                         cellkeep_error **error)
{
    const char *text = arguments_value(arguments, name);
    if (!text)
        return CELLKEEP_OK;
    char *rest;
    *count = strtoul(text, &rest, 10);
    if (rest == text || *rest || *count < least || *count > most)
        return fail(error, CELLKEEP_INVALID, "--%s takes %zu to %zu, not '%s'", name, least, most,
                    text);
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

cellkeep_status session_flags_read_store(const struct arguments *arguments,
                                         struct session_settings *settings, cellkeep_error **error)
{
    struct store_settings *store = &settings->store;
    *store = (struct store_settings){arguments_value(arguments, "state-dir"), DEFAULT_STATE_QUOTA,
                                     DEFAULT_STATE_SECONDS};
    if (!store->dir &&
        (arguments_have(arguments, "state-quota") || arguments_have(arguments, "state-expiry")))
        return fail(error, CELLKEEP_INVALID, "--state-quota and --state-expiry need --state-dir");
    if (store->dir && cellkeep_options_is_set(arguments->options, CELLKEEP_OPTION_CONNECTION_FILE))
        return fail(
            error, CELLKEEP_INVALID,
            "--state-dir does not go with --connection-file: that kernel lives on by itself");
    TRY(session_flags_read_size(arguments, "state-quota", &store->quota, error));
    TRY(session_flags_read_seconds(arguments, "state-expiry", &store->expiry, error));
    if (!store->dir)
        return CELLKEEP_OK;
    /* Whoever can change a saved session can run code in it. */
    if (cellkeep_options_flag(arguments->options, CELLKEEP_OPTION_SANDBOX))
        TRY(cellkeep_options_set_text(arguments->options, CELLKEEP_OPTION_HIDE, store->dir, error));
    return store_prepare(store, error);
}

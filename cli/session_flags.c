#include "cli/session_flags.h"

#include "cli/report.h"
#include "support/files.h"
#include "support/handles.h"
#include "support/text.h"

#include <sys/stat.h>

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

static atomic_bool has_lost_work;

static void notify(const char *message, bool is_loss)
{
    report_notice("%s", message);
    if (is_loss)
        has_lost_work = true;
}

int session_flags_exit_code(void)
{
    return has_lost_work ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* A server is known by where its tokens are. A link there stays unresolved, since to change what it
 * points at is a way to change the tokens. */
static char *identify_server(const struct arguments *arguments, const char *tokens)
{
    struct stat status;
    if (stat(tokens, &status) == 0 && S_ISREG(status.st_mode) && !text_starts(tokens, "/dev/") &&
        !text_starts(tokens, "/proc/")) {
        AUTO_FREE char *folder = path_folder(tokens);
        AUTO_FREE char *real = folder ? realpath(folder, NULL) : NULL;
        return real ? text_format("%s/%s", real, basename(tokens)) : NULL;
    }
    /* Every pipe has the same few names. */
    AUTO_FREE char *here = path_absolute("");
    const char *address = arguments_value(arguments, "listen");
    return here ? text_format("%s %s", here, address ? address : "") : NULL;
}

/* Servers that have nothing to do with each other get separate folders. So do closed places and the
 * bare host, since a resume runs code from the file. */
static char *default_folder(const struct arguments *arguments, const char *tokens)
{
    const char *sockets = path_from_env("CELLKEEP_SESSION_DIR");
    AUTO_FREE char *identity =
        tokens ? identify_server(arguments, tokens) : path_absolute(sockets ? sockets : "/");
    if (!identity)
        return NULL;
    char digest[STORE_DIGEST_SIZE];
    store_digest(identity, digest);
    bool is_closed = cellkeep_options_place_is(arguments->options, CELLKEEP_PLACE_CLOSED);
    AUTO_FREE char *tail = text_format("cellkeep/sessions/%s-%s-%.12s", tokens ? "serve" : "named",
                                       is_closed ? "closed" : "host", digest);
    return tail ? path_under_home("XDG_STATE_HOME", ".local/state", tail) : NULL;
}

cellkeep_status session_flags_read_store(const struct arguments *arguments,
                                         struct session_settings *settings, cellkeep_error **error)
{
    static char *folder;
    const char *given = arguments_value(arguments, "state-dir");
    const char *tokens = arguments_value(arguments, "tokens");
    bool is_attached = cellkeep_options_is_set(arguments->options, CELLKEEP_OPTION_CONNECTION_FILE);
    if (given && is_attached)
        return fail(
            error, CELLKEEP_INVALID,
            "--state-dir does not go with --connection-file: that kernel lives on by itself");
    /* Nothing tells one client of `mcp` from the next, so it has no default folder. */
    if (!given && (is_attached || !(tokens || settings->keeps_saved_names)))
        return arguments_have(arguments, "state-quota") || arguments_have(arguments, "state-expiry")
                   ? fail(error, CELLKEEP_INVALID,
                          "--state-quota and --state-expiry need --state-dir")
                   : CELLKEEP_OK;
    if (given && !*given)
        return fail(error, CELLKEEP_INVALID, "--state-dir takes the name of a folder");
    AUTO_FREE char *usual = given ? NULL : default_folder(arguments, tokens);
    if ((!given && !usual) || !(folder = path_absolute(given ? given : usual)))
        return fail_errno(error, CELLKEEP_INVALID,
                          "cannot find a folder to save sessions in, so give --state-dir");
    struct store_settings *store = &settings->store;
    *store = (struct store_settings){folder, DEFAULT_STATE_QUOTA, DEFAULT_STATE_SECONDS,
                                     .is_default = !given, .notify = notify};
    TRY(session_flags_read_size(arguments, "state-quota", &store->quota, error));
    TRY(session_flags_read_seconds(arguments, "state-expiry", &store->expiry, error));
    /* Whoever can change a saved session can run code in it. A closed place hides the default. */
    if (given && cellkeep_options_place_is(arguments->options, CELLKEEP_PLACE_CLOSED))
        TRY(cellkeep_options_set_text(arguments->options, CELLKEEP_OPTION_HIDE, folder, error));
    return store_prepare(store, error);
}

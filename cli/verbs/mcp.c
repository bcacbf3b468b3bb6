#include "cli/arguments.h"
#include "cli/report.h"
#include "cli/session_flags.h"
#include "cli/signals.h"
#include "cli/verbs/verbs.h"
#include "servers/mcp/code_tools.h"
#include "servers/mcp/server.h"
#include "servers/mcp/transport.h"
#include "support/handles.h"

#define MAX_SESSIONS 256

static const struct usage usage = {
    .synopsis = "mcp [OPTIONS]",
    .about =
        "Serves the Model Context Protocol on stdin and stdout, so that an agent can run code.\n"
        "The options apply to every session. A call can shorten --timeout, and loosen nothing.",
    .flags =
        (const struct flag[]){
            {"max-sessions", "COUNT", "how many sessions may be open at once (8)"},
            {"pool", "COUNT", "how many sessions to keep started ahead of need (0)"},
            BACKGROUND_TIMEOUT_FLAG,
            STORE_FLAGS,
            {0},
        },
    .executor_flags = true,
};

static void tell_discard(const char *name, const char *message)
{
    report_notice("session '%s': %s", name, message);
}

static cellkeep_status read_settings(const struct arguments *arguments,
                                     struct session_settings *settings, cellkeep_error **error)
{
    const cellkeep_options *options = arguments->options;
    *settings = mcp_session_settings(options);
    settings->on_discard = tell_discard;
    /* A second session would reach the same kernel, or want the same container. */
    bool single = cellkeep_options_is_set(options, CELLKEEP_OPTION_CONNECTION_FILE) ||
                  cellkeep_options_is_set(options, CELLKEEP_OPTION_CONTAINER_NAME);
    if (single)
        settings->max_sessions = 1;
    TRY(session_flags_read_count(arguments, "max-sessions", 1, MAX_SESSIONS,
                                 &settings->max_sessions, error));
    TRY(session_flags_read_count(arguments, "pool", 0, MAX_SESSIONS, &settings->pool_size, error));
    TRY(session_flags_read_store(arguments, settings, error));
    TRY(session_flags_read_background(arguments, settings, error));
    if (single && settings->max_sessions + settings->pool_size > 1)
        return fail(error, CELLKEEP_INVALID,
                    "--connection-file and --container-name allow only one session, and no pool");
    if (cellkeep_options_flag(options, CELLKEEP_OPTION_ALLOW_INPUT))
        return fail(error, CELLKEEP_INVALID,
                    "--allow-input does not go with mcp: nobody could answer");
    return CELLKEEP_OK;
}

int verb_mcp(int argc, char **argv)
{
    AUTO_ARGUMENTS arguments = {0};
    if (!arguments_parse(&arguments, &usage, argc, argv))
        return arguments.exit_code;
    AUTO(cellkeep_error) *error = NULL;
    struct session_settings settings;
    if (read_settings(&arguments, &settings, &error) != CELLKEEP_OK)
        return report_error(error);
    AUTO_FREE char *code_tools = NULL;
    if (code_tools_describe(arguments.options, &code_tools, &error) != CELLKEEP_OK)
        return report_error(error);
    settings.code_tools = code_tools;
    AUTO(sessions) *sessions = sessions_new(&settings, &error);
    if (!sessions)
        return report_error(error);
    signals_catch();
    return mcp_serve_stdio(sessions, signals_fd(), &error) == CELLKEEP_OK ? 0 : report_error(error);
}

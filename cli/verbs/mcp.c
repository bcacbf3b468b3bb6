#include "cli/arguments.h"
#include "cli/report.h"
#include "cli/session_flags.h"
#include "cli/signals.h"
#include "cli/verbs/mcp_place.h"
#include "cli/verbs/verbs.h"
#include "servers/mcp/code_tools.h"
#include "servers/mcp/server.h"
#include "servers/mcp/transport.h"
#include "servers/socket/service.h"
#include "support/handles.h"

#define MAX_SESSIONS 256

static const struct usage usage = {
    .synopsis = "mcp [OPTIONS]",
    .about =
        "Serves the Model Context Protocol on stdin and stdout, so that an agent can run code.\n"
        "Unless you give another place, code runs in a sandbox, on the current folder.\n"
        "The options apply to every session. A call can shorten --timeout, and loosen nothing.",
    .flags =
        (const struct flag[]){
            {"unsafe-run-on-host", NULL, "run code on the bare host, with all that you can reach"},
            {"max-sessions", "COUNT", "how many sessions may be open at once (8)"},
            {"pool", "COUNT", "how many sessions to keep started ahead of need (0)"},
            BACKGROUND_TIMEOUT_FLAG,
            HOLD_TIMEOUT_FLAG,
            STORE_FLAGS,
            {0},
        },
    .executor_flags = true,
};

static void tell_discard(const char *name, const char *message)
{
    report_notice("session '%s': %s", name, message);
}

static void publish(struct session *session)
{
    AUTO(cellkeep_error) *error = NULL;
    if (service_publish(session, "mcp-", &error) != CELLKEEP_OK)
        report_notice("session '%s' cannot be watched: %s", session_name(session),
                      cellkeep_error_message(error));
}

static cellkeep_status read_settings(const struct arguments *arguments,
                                     struct session_settings *settings, cellkeep_error **error)
{
    const cellkeep_options *options = arguments->options;
    *settings = mcp_session_settings(options);
    settings->on_discard = tell_discard;
    settings->on_opened = publish;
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
    TRY(session_flags_read_seconds(arguments, "hold-timeout", &settings->hold_timeout, error));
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
    bool has_default_place;
    AUTO_FREE char *note = NULL;
    if (mcp_place_choose(&arguments, &has_default_place, &error) != CELLKEEP_OK ||
        read_settings(&arguments, &settings, &error) != CELLKEEP_OK ||
        (has_default_place && mcp_place_try(arguments.options, &note, &error) != CELLKEEP_OK))
        return report_error(error);
    if (note)
        report_notice("code runs in a sandbox, and %s", note);
    settings.work_dir_note = note;
    AUTO_FREE char *code_tools = NULL;
    cellkeep_options_log_tool_servers(arguments.options, STDERR_FILENO);
    if (code_tools_describe(arguments.options, &code_tools, &error) != CELLKEEP_OK)
        return report_error(error);
    settings.code_tools = code_tools;
    AUTO(sessions) *sessions = sessions_new(&settings, &error);
    if (!sessions)
        return report_error(error);
    signals_catch();
    return mcp_serve_stdio(sessions, signals_fd(), &error) == CELLKEEP_OK
               ? session_flags_exit_code()
               : report_error(error);
}

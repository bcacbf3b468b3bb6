#include "cli/report.h"
#include "cli/session_flags.h"
#include "cli/signals.h"
#include "cli/verbs/verbs.h"
#include "servers/e2b/e2b.h"
#include "servers/http/server.h"
#include "servers/mcp/code_tools.h"
#include "servers/mcp/server.h"
#include "servers/watch/routes.h"
#include "support/bell.h"
#include "support/handles.h"
#include "support/text.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <strings.h>

#define MAX_COUNT 100000
#define MAX_POOL 256

static const struct usage usage = {
    .synopsis = "serve --tokens FILE [OPTIONS]",
    .about = "Serves MCP, E2B's API and sessions' files over HTTP, to several owners.\n"
             "Give --sandbox, --docker or --kubernetes. Each owner gets a folder of their own in\n"
             "--work-dir and --output-dir. A change to the tokens holds at once. SIGTERM drains.",
    .flags =
        (const struct flag[]){
            {"tokens", "FILE", "lines of OWNER TOKEN"},
            {"listen", "HOST:PORT", "where to listen; port 0 is any (127.0.0.1:8765)"},
            {"server-name", "NAME", "a further name that Host may give, or *; repeatable"},
            {"allow-origin", "ORIGIN", "a site whose pages may call, or *; repeatable"},
            {"tls-cert", "FILE", "serve TLS with this certificate chain, in PEM"},
            {"tls-key", "FILE", "the certificate's key, in PEM"},
            {"session-header", "NAME", "a header whose value keeps chats apart"},
            {"unsafe-run-on-host", NULL, "run code on the bare host, with all that you can reach"},
            {"pool", "COUNT", "how many sessions to keep started for each owner (0)"},
            {"templates", "FILE", "for E2B's SDKs: names for sets of executor options, in JSON"},
            {"max-sessions", "COUNT", "open sessions of one owner (16)"},
            {"max-total-sessions", "COUNT", "and of all (128)"},
            {"max-calls", "COUNT", "running and waiting calls of one owner (64)"},
            {"max-total-calls", "COUNT", "and of all (512)"},
            {"max-connections", "COUNT", "connections with a request of one owner (128)"},
            {"max-total-connections", "COUNT", "and of all (1024)"},
            {"max-request-size", "BYTES", "one owner's MCP requests under way (32m)"},
            {"max-total-request-size", "BYTES", "and all owners' (256m)"},
            {"max-upload-size", "BYTES", "one owner's uploads under way (1g)"},
            {"max-total-upload-size", "BYTES", "and all owners' (8g)"},
            {"max-download-size", "BYTES", "one owner's downloads under way (4g)"},
            {"max-total-download-size", "BYTES", "and all owners' (16g)"},
            {"max-memory", "BYTES", "the memory of one owner's sessions (an even share)"},
            {"max-total-memory", "BYTES", "and of all (three quarters of the machine's)"},
            {"max-disk", "BYTES", "the files of one owner (an even share)"},
            {"max-total-disk", "BYTES", "and of all (half of the disk's room)"},
            {"idle-timeout", "SECONDS", "save a session after this long unused; 0 is never (3600)"},
            {"connection-timeout", "SECONDS", "close a connection that is idle or stalled (120)"},
            {"drain-timeout", "SECONDS", "how long work may go on after SIGTERM (20)"},
            BACKGROUND_TIMEOUT_FLAG,
            HOLD_TIMEOUT_FLAG,
            STORE_FLAGS,
            {0},
        },
    .executor_flags = true,
};

static const struct http_settings defaults = {
    .limits =
        {
            [LIMIT_SESSIONS] = {16, 128},
            [LIMIT_CALLS] = {64, 512},
            [LIMIT_CONNECTIONS] = {128, 1024},
            [LIMIT_REQUEST_SIZE] = {32 * MIB, 256 * MIB},
            [LIMIT_UPLOAD_SIZE] = {GIB, 8 * GIB},
            [LIMIT_DOWNLOAD_SIZE] = {4 * GIB, 16 * GIB},
        },
    .listen = "127.0.0.1:8765",
    .connection_timeout = 120,
    .drain_timeout = 20,
    .find_page = watch_find_route,
    .notice = report_notice,
};

static int reload_bell, stop_bell;

static void on_signal(int number)
{
    int saved = errno;
    bell_ring(number == SIGHUP ? reload_bell : stop_bell);
    errno = saved;
}

/* Refuses what would have owners share something that their code can change. */
static cellkeep_status check_separate(const struct arguments *arguments, cellkeep_error **error)
{
    for (size_t i = 0; i < arguments->count; i++) {
        const char *name = arguments->items[i].name, *value = arguments->items[i].value;
        if (text_among(name, "connection-file container-name"))
            return fail(error, CELLKEEP_INVALID,
                        "--%s does not go with serve: owners would share a place", name);
        bool is_volume = text_equals(name, "volume");
        if (text_equals(name, "allow-write") || (is_volume && !text_ends(value, ":ro")))
            return fail(error, CELLKEEP_INVALID,
                        "with --%s %s, owners would share files; %s, or use --work-dir, in which "
                        "each has a folder",
                        name, value, is_volume ? "end it with :ro" : "make it --allow-read");
    }
    return CELLKEEP_OK;
}

static cellkeep_status check_place(const struct arguments *arguments, cellkeep_error **error)
{
    if (cellkeep_options_flag(arguments->options, CELLKEEP_OPTION_ALLOW_INPUT))
        return fail(error, CELLKEEP_INVALID,
                    "--allow-input does not go with serve: nobody could answer");
    if (!cellkeep_options_place_is(arguments->options, CELLKEEP_PLACE_CLOSED) &&
        !arguments_have(arguments, "unsafe-run-on-host"))
        return fail(error, CELLKEEP_INVALID,
                    "on the bare host, any owner's code could read the tokens and every other "
                    "owner's files; give --sandbox, --docker or --kubernetes, or else "
                    "--unsafe-run-on-host");
    return check_separate(arguments, error);
}

static cellkeep_status read_limit(const struct arguments *arguments, const char *prefix,
                                  enum limit limit, size_t *value, cellkeep_error **error)
{
    char name[64];
    snprintf(name, sizeof name, "%s%s", prefix, limit_name(limit));
    return limit_is_size(limit)
               ? session_flags_read_size(arguments, name, value, error)
               : session_flags_read_count(arguments, name, 1, MAX_COUNT, value, error);
}

static cellkeep_status read_if_given(const struct arguments *arguments, const char *name,
                                     size_t *size, cellkeep_error **error)
{
    return arguments_have(arguments, name) ? session_flags_read_size(arguments, name, size, error)
                                           : CELLKEEP_OK;
}

static cellkeep_status read_limits(const struct arguments *arguments,
                                   struct http_settings *settings, cellkeep_error **error)
{
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
        size_t *each_owner = &settings->limits[limit].each_owner;
        size_t *total = &settings->limits[limit].total;
        TRY(read_limit(arguments, "max-", limit, each_owner, error));
        /* Whoever allows one owner more than the default for all means it. */
        if (*total < *each_owner)
            *total = *each_owner;
        TRY(read_limit(arguments, "max-total-", limit, total, error));
        if (*each_owner > *total && limit_is_size(limit))
            *each_owner = *total;
    }
    TRY(read_if_given(arguments, "max-memory", &settings->memory.each_owner, error));
    TRY(read_if_given(arguments, "max-total-memory", &settings->memory.total, error));
    TRY(read_if_given(arguments, "max-disk", &settings->disk.each_owner, error));
    TRY(read_if_given(arguments, "max-total-disk", &settings->disk.total, error));
    TRY(session_flags_read_seconds(arguments, "connection-timeout", &settings->connection_timeout,
                                   error));
    if (settings->connection_timeout < 1)
        return fail(error, CELLKEEP_INVALID, "--connection-timeout takes 1 second or more");
    return session_flags_read_seconds(arguments, "drain-timeout", &settings->drain_timeout, error);
}

static cellkeep_status read_sessions(const struct arguments *arguments,
                                     struct session_settings *settings, cellkeep_error **error)
{
    *settings = mcp_session_settings(arguments->options);
    settings->idle_timeout = 3600;
    TRY(session_flags_read_count(arguments, "pool", 0, MAX_POOL, &settings->pool_size, error));
    TRY(session_flags_read_seconds(arguments, "idle-timeout", &settings->idle_timeout, error));
    TRY(session_flags_read_store(arguments, settings, error));
    TRY(session_flags_read_seconds(arguments, "hold-timeout", &settings->hold_timeout, error));
    return session_flags_read_background(arguments, settings, error);
}

static cellkeep_status read_access(const struct arguments *arguments,
                                   struct http_settings *settings, cellkeep_error **error)
{
    if (!(settings->tokens_file = arguments_value(arguments, "tokens")))
        return fail(error, CELLKEEP_INVALID,
                    "serve needs --tokens FILE, with lines of OWNER TOKEN; to make one: "
                    "echo \"$USER $(openssl rand -hex 32)\" > tokens");
    if (arguments_have(arguments, "listen"))
        settings->listen = arguments_value(arguments, "listen");
    settings->certificate_file = arguments_value(arguments, "tls-cert");
    settings->key_file = arguments_value(arguments, "tls-key");
    if (!settings->certificate_file != !settings->key_file)
        return fail(error, CELLKEEP_INVALID, "--tls-cert and --tls-key go together");
    const char *header = settings->session_header = arguments_value(arguments, "session-header");
    /* Its values are logged. */
    if (header && (!*header || strpbrk(header, ": ") || strcasecmp(header, "Authorization") == 0))
        return fail(error, CELLKEEP_INVALID,
                    "--session-header takes the name of a header that holds no token, such as "
                    "X-OpenWebUI-Chat-Id");
    for (const char **origin = settings->origins; *origin; origin++) {
        const char *host = strstr(*origin, "://");
        if (!text_equals(*origin, "*") && (!host || strpbrk(host + strlen("://"), "/*")))
            return fail(error, CELLKEEP_INVALID,
                        "--allow-origin takes SCHEME://HOST[:PORT], with no path, not '%s'",
                        *origin);
    }
    return CELLKEEP_OK;
}

/* An array to free, of each value that a flag was given and then NULL. */
static const char **values_of(const struct arguments *arguments, const char *name)
{
    const char **values = calloc(arguments->count + 1, sizeof *values), **end = values;
    for (size_t i = 0; values && i < arguments->count; i++)
        if (text_equals(arguments->items[i].name, name))
            *end++ = arguments->items[i].value;
    return values;
}

static cellkeep_status serve(const struct arguments *arguments, cellkeep_error **error)
{
    struct http_settings settings = defaults;
    AUTO_FREE const char **names = settings.server_names = values_of(arguments, "server-name");
    AUTO_FREE const char **origins = settings.origins = values_of(arguments, "allow-origin");
    if (!names || !origins)
        return fail_memory(error);
    TRY(read_access(arguments, &settings, error));
    TRY(check_place(arguments, error));
    TRY(read_sessions(arguments, &settings.sessions, error));
    TRY(read_limits(arguments, &settings, error));
    AUTO_FREE char *code_tools = NULL;
    cellkeep_options_log_tool_servers(arguments->options, STDERR_FILENO);
    TRY(code_tools_describe(arguments->options, &code_tools, error));
    settings.sessions.code_tools = code_tools;
    CLEANUP(e2b_free) struct e2b e2b;
    e2b_init(&e2b);
    settings.protocol = &e2b.protocol;
    if (arguments_have(arguments, "templates"))
        TRY(e2b_read_templates(&e2b, &settings, arguments_value(arguments, "templates"), error));

    reload_bell = bell_new();
    stop_bell = bell_new();
    if (reload_bell < 0 || stop_bell < 0)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot make an event loop");
    signals_handle(SIGHUP, on_signal);
    signals_handle(SIGINT, on_signal);
    signals_handle(SIGTERM, on_signal);
    return http_serve(&settings, reload_bell, stop_bell, error);
}

int verb_serve(int argc, char **argv)
{
    AUTO_ARGUMENTS arguments = {0};
    if (!arguments_parse(&arguments, &usage, argc, argv))
        return arguments.exit_code;
    AUTO(cellkeep_error) *error = NULL;
    return serve(&arguments, &error) == CELLKEEP_OK ? session_flags_exit_code()
                                                    : report_error(error);
}

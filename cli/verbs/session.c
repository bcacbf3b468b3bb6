#include "cli/background.h"
#include "cli/drivers/client.h"
#include "cli/report.h"
#include "cli/session_flags.h"
#include "cli/signals.h"
#include "cli/verbs/session_export.h"
#include "cli/verbs/session_host.h"
#include "cli/verbs/session_jupyter.h"
#include "cli/verbs/session_paths.h"
#include "cli/verbs/session_values.h"
#include "cli/verbs/session_wait.h"
#include "cli/verbs/verbs.h"
#include "servers/socket/address.h"
#include "servers/socket/server.h"
#include "sessions/listings.h"
#include "support/files.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/loop.h"
#include "support/text.h"

#define DEFAULT_IDLE_SECONDS 3600
#define JSON_FLAG                                                                                  \
    {                                                                                              \
        "json", NULL, "print the answer as JSON"                                                   \
    }
#define MOST_STEP ((size_t)1 << 48)
#define TIME_TO_GIVE_STATUS (3 * SECOND)

struct invocation {
    const struct action *action;
    const struct arguments *arguments;
    struct view *view;
    /* The first two operands. */
    const char *name, *detail;
    /* The answer in words, printed unless --json is given. */
    struct buffer text;
    /* The session is there, and said no. */
    bool was_refused;
};

struct action {
    const char *name, *operands;
    size_t operand_count;
    const char *about;
    /* Returns an object, or for `list` several. */
    json_t *(*run)(struct invocation *invocation, cellkeep_error **error);
    /* Words for the answer: a start that the last operand ends, and the rest. */
    const char *done;
    void (*describe)(struct buffer *out, const json_t *answer);
    cellkeep_query query;
    /* How many more operands it may have. */
    size_t optional_count;
    /* In place of `run`, for one that has its own flags, output and exit code. */
    int (*verb)(int argc, char **argv);
};

/* A session that a signal is ending keeps its name until it is saved. */
static void await_earlier_session(const struct invocation *invocation)
{
    AUTO(client) *client = client_connect(invocation->name, invocation->view, NULL);
    if (!client)
        return;
    client->deadline = clock_now() + TIME_TO_GIVE_STATUS;
    json_auto_t *status = client_request(client, "status", NULL, NULL, NULL);
    client->deadline = NEVER;
    if (text_equals(json_text_or(status, "status", NULL), "stopping"))
        json_decref(client_request(client, "join", NULL, NULL, NULL));
}

static void tell_of_ending(struct buffer *text, const struct session_settings *settings)
{
    const struct store_settings *store = &settings->store;
    bool is_saved_at_stop = store->dir && !store->is_default;
    buffer_printf(text, "It %s when stopped", is_saved_at_stop ? "is saved" : "ends");
    if (settings->idle_timeout > 0)
        buffer_printf(text, ", %s after %g s idle", store->is_default ? "and is saved" : "or",
                      settings->idle_timeout);
    buffer_add(text, ".\n");
}

static json_t *start(struct invocation *invocation, cellkeep_error **error)
{
    cellkeep_options *options = invocation->arguments->options;
    struct session_settings settings = socket_session_settings(options);
    settings.idle_timeout = DEFAULT_IDLE_SECONDS;
    if (session_flags_read_seconds(invocation->arguments, "idle-timeout", &settings.idle_timeout,
                                   error) ||
        session_flags_read_store(invocation->arguments, &settings, error) ||
        session_flags_read_background(invocation->arguments, &settings, error))
        return NULL;

    await_earlier_session(invocation);
    /* Each caller says whether it answers prompts; for the others, input() meets end of file. */
    int fd = -1;
    if ((!cellkeep_options_is_set(options, CELLKEEP_OPTION_ALLOW_INPUT) &&
         cellkeep_options_set_flag(options, CELLKEEP_OPTION_ALLOW_INPUT, true, error)) ||
        background_start(invocation->name, &settings, &fd, error))
        return NULL;
    signals_catch();
    AUTO(client) *client = client_new(invocation->name, fd, invocation->view, error);
    json_t *status = client ? client_request(client, "start", NULL, NULL, error) : NULL;
    buffer_printf(&invocation->text, "Started %s in %s. ", invocation->name,
                  json_text_or(status, "work_dir", "?"));
    tell_of_ending(&invocation->text, &settings);
    const char *resumed = json_text_or(json_object_get(status, "resumed"), "note", NULL);
    if (resumed)
        buffer_printf(&invocation->text, "%s\n", resumed);
    return status;
}

static json_t *list(struct invocation *invocation, cellkeep_error **error)
{
    json_auto_t *names = json_array();
    json_auto_t *sessions = json_array();
    if (address_list(names, error))
        return NULL;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        AUTO(cellkeep_error) *cause = NULL;
        AUTO(client) *client = client_connect(name, invocation->view, &cause);
        if (client)
            client->deadline = clock_now() + TIME_TO_GIVE_STATUS;
        json_t *status = client ? client_request(client, "status", NULL, NULL, &cause) : NULL;
        if (cellkeep_error_status(cause) == CELLKEEP_BUSY)
            status = json_pack("{ss ss}", "name", name, "status", "unresponsive");
        json_array_append_new(sessions, status);
    }
    return sessions ? TAKE(sessions) : (fail_memory(error), NULL);
}

/* The action's name is also that of the request. Takes over `header`, which may be NULL. */
static json_t *request(struct invocation *invocation, json_t *header, const char *body, size_t size,
                       cellkeep_error **error)
{
    json_auto_t *own_header = header;
    signals_catch();
    AUTO(client) *client = client_connect(invocation->name, invocation->view, error);
    json_t *answer = client ? client_request_bytes(client, invocation->action->name,
                                                   TAKE(own_header), body, size, error)
                            : NULL;
    invocation->was_refused = client && client->was_refused;
    return answer;
}

static json_t *order(struct invocation *invocation, cellkeep_error **error)
{
    const char *detail = invocation->detail;
    return request(invocation, NULL, detail, detail ? strlen(detail) : 0, error);
}

static json_t *fork_session(struct invocation *invocation, cellkeep_error **error)
{
    const struct arguments *arguments = invocation->arguments;
    size_t seed = 0, step = 0;
    if (session_flags_read_count(arguments, "seed", 0, UINT32_MAX, &seed, error) ||
        session_flags_read_count(arguments, "step", 0, MOST_STEP, &step, error))
        return NULL;
    json_t *header = json_pack("{sb}", "isolated", arguments_have(arguments, "isolated"));
    if (arguments_have(arguments, "seed"))
        json_object_set_new(header, "seed", json_integer((json_int_t)seed));
    if (arguments_have(arguments, "step"))
        json_object_set_new(header, "step", json_integer((json_int_t)step));
    return request(invocation, header, invocation->detail, strlen(invocation->detail), error);
}

static json_t *stop(struct invocation *invocation, cellkeep_error **error)
{
    json_t *header = json_pack("{sb}", "discard", arguments_have(invocation->arguments, "discard"));
    return request(invocation, header, NULL, 0, error);
}

static json_t *interrupt(struct invocation *invocation, cellkeep_error **error)
{
    json_t *answer = order(invocation, error);
    bool was_busy = json_is_true(json_object_get(answer, "interrupted"));
    buffer_printf(&invocation->text, was_busy ? "Interrupted %s.\n" : "Nothing is running in %s.\n",
                  invocation->name);
    return answer;
}

static json_t *ask(struct invocation *invocation, cellkeep_query query, size_t step,
                   cellkeep_error **error)
{
    signals_catch();
    AUTO(client) *client = client_connect(invocation->name, invocation->view, error);
    json_t *answer =
        client ? client->base.kind->query(&client->base, query, invocation->detail, step, error)
               : NULL;
    invocation->was_refused = client && client->was_refused;
    json_object_del(answer, "status");
    return answer;
}

static json_t *query(struct invocation *invocation, cellkeep_error **error)
{
    return ask(invocation, invocation->action->query, 0, error);
}

static json_t *roll_back(struct invocation *invocation, cellkeep_error **error)
{
    bool has_step = arguments_have(invocation->arguments, "step");
    size_t step = 0;
    if (has_step == (invocation->detail != NULL)) {
        fail(error, CELLKEEP_INVALID, "a rollback needs either a checkpoint's label or --step");
        return NULL;
    }
    if (session_flags_read_count(invocation->arguments, "step", 0, MOST_STEP, &step, error))
        return NULL;
    return ask(invocation, has_step ? CELLKEEP_QUERY_ROLLBACK_TO_STEP : CELLKEEP_QUERY_ROLLBACK,
               step, error);
}

static json_t *transfer(struct invocation *invocation, cellkeep_error **error)
{
    bool is_put = text_equals(invocation->action->name, "put");
    CLEANUP(session_paths_free) struct session_paths paths = {0};
    if ((is_put ? session_paths_for_put : session_paths_for_get)(
            &paths, invocation->detail, arguments_operand(invocation->arguments, 2), error))
        return NULL;
    AUTO_BUFFER body = BUFFER(GIB);
    if (!buffer_append(&body, paths.path, strlen(paths.path) + 1) || !buffer_add(&body, paths.file))
        return fail_memory(error), NULL;
    json_t *answer = request(invocation, NULL, body.data, body.size, error);
    json_object_set_new(answer, "file", json_from_bytes(paths.file, strlen(paths.file)));
    json_int_t size = json_integer_value(json_object_get(answer, "size"));
    buffer_printf(&invocation->text, "%s %s (%lld byte%s).\n", is_put ? "Put" : "Saved",
                  json_text_or(answer, is_put ? "path" : "file", ""), size, size == 1 ? "" : "s");
    return answer;
}

static json_t *save(struct invocation *invocation, cellkeep_error **error)
{
    /* As for a put or a get, with no path in the work directory. */
    AUTO_FREE char *file = path_absolute(invocation->detail);
    AUTO_BUFFER body = BUFFER(GIB);
    if (!file || !buffer_append(&body, "", 1) || !buffer_add(&body, file)) {
        fail_memory(error);
        return NULL;
    }
    json_t *header = json_pack("{sb sb}", "with_work_dir",
                               arguments_have(invocation->arguments, "with-work-dir"), "portable",
                               arguments_have(invocation->arguments, "portable"));
    json_t *answer = request(invocation, header, body.data, body.size, error);
    json_object_del(answer, "supersedes");
    buffer_printf(&invocation->text, "%s\n", json_text_or(answer, "note", ""));
    return answer;
}

static json_t *files(struct invocation *invocation, cellkeep_error **error)
{
    json_t *answer = order(invocation, error);
    if (json_is_false(json_object_get(answer, "complete")))
        report_notice(LISTING_IS_PARTIAL);
    return answer;
}

static const struct action actions[] = {
    {"start", "NAME", 1, "start an executor in the background", start},
    {"host", "NAME", .about = "serve one for a program, as Python's Executor(name=) does",
     .verb = session_host},
    {"list", "", 0, "list your sessions", list, NULL, listing_sessions},
    {"stop", "NAME", 1, "end a session, and any block that runs in it", stop, "Stopped"},
    {"restart", "NAME", 1, "replace the kernel, and keep the files", order, "Restarted"},
    {"wait", "NAME [HANDLE]", .about = "print the results of detached blocks as they end",
     .verb = session_wait},
    {"interrupt", "NAME", 1, "cancel the block that is running", interrupt},
    {"vars", "NAME", 1, "list the variables", query, NULL, listing_variables,
     CELLKEEP_QUERY_VARIABLES},
    {"set-value", "NAME VARIABLE [JSON]", .about = "give a variable a value",
     .verb = session_set_value},
    {"get-value", "NAME EXPRESSION", .about = "print the value of an expression, as JSON",
     .verb = session_get_value},
    {"checkpoint", "NAME LABEL", 2, "take a named checkpoint", query, "Took the checkpoint", NULL,
     CELLKEEP_QUERY_CHECKPOINT},
    {"checkpoints", "NAME", 1, "list the named checkpoints", query, NULL, listing_checkpoints,
     CELLKEEP_QUERY_CHECKPOINTS},
    {"history", "NAME", 1, "list the steps, and what each changed", query, NULL, listing_history,
     CELLKEEP_QUERY_HISTORY},
    {"rollback", "NAME [LABEL]", 1, "go back to a named checkpoint, or to a step", roll_back, NULL,
     listing_rollback, .optional_count = 1},
    {"drop", "NAME LABEL", 2, "free a named checkpoint", query, "Dropped the checkpoint", NULL,
     CELLKEEP_QUERY_DROP_CHECKPOINT},
    {"fork", "NAME NEW", 2, "copy a session's memory into a new one", fork_session, "Forked as",
     listing_not_restored},
    {"export", "NAME FILE", .about = "save what has run as a notebook, a script or a page",
     .verb = session_export},
    {"jupyter", "NAME", .about = "let JupyterLab or VS Code join the session",
     .verb = session_jupyter},
    {"save", "NAME FILE", 2, "save the session to a file, for --resume", save},
    {"put", "NAME FILE [PATH]", 2, "copy a file into the work directory", transfer,
     .optional_count = 1},
    {"get", "NAME PATH [FILE]", 2, "copy a file out of the work directory", transfer,
     .optional_count = 1},
    {"files", "NAME [PATH]", 1, "list the work directory, or a folder in it", files, NULL,
     listing_files, .optional_count = 1},
};

static const struct flag start_flags[] = {
    {"idle-timeout", "SECONDS", "save the session after this long unused; 0 is never (3600)"},
    BACKGROUND_TIMEOUT_FLAG,
    STORE_FLAGS,
    JSON_FLAG,
    {0},
};
static const struct flag save_flags[] = {
    {"with-work-dir", NULL, "also save a work directory that is not a temporary one"},
    {"portable", NULL, "leave the image out, as for a file that goes to someone else"},
    JSON_FLAG,
    {0},
};
static const struct flag stop_flags[] = {
    {"discard", NULL, "do not save the session to its --state-dir"},
    JSON_FLAG,
    {0},
};
static const struct flag rollback_flags[] = {
    {"step", "NUMBER", "go back to the state after this block"},
    JSON_FLAG,
    {0},
};
static const struct flag fork_flags[] = {
    {"step", "NUMBER", "copy the state after this block, and not the present one"},
    {"isolated", NULL, "give it its own processes, network, limits and copy of the files"},
    {"seed", "NUMBER", "start its global random states from this"},
    JSON_FLAG,
    {0},
};
static const struct flag common_flags[] = {JSON_FLAG, {0}};

static void print_answer(struct invocation *invocation, json_t *answer)
{
    const struct action *action = invocation->action;
    if (!invocation->view->json) {
        if (action->done)
            buffer_printf(&invocation->text, "%s %s.\n", action->done,
                          invocation->detail ? invocation->detail : invocation->name);
        if (action->describe)
            action->describe(&invocation->text, answer);
        view_text(buffer_text(&invocation->text));
    } else if (json_is_array(answer)) {
        for (size_t i = 0; i < json_array_size(answer); i++)
            print_json(json_array_get(answer, i));
    } else {
        json_auto_t *named = json_pack("{ss}", "name", invocation->name);
        json_object_update(named, answer);
        print_json(named);
    }
}

static int perform(const struct action *action, int argc, char **argv)
{
    if (action->verb)
        return action->verb(argc, argv);
    AUTO_FREE char *synopsis = text_format("session %s %s%s[OPTIONS]", action->name,
                                           action->operands, action->operand_count ? " " : "");
    AUTO_FREE char *about = text_format("%c%s.", *action->about - 'a' + 'A', action->about + 1);
    bool is_start = action->run == start;
    struct usage usage = {synopsis ? synopsis : "",
                          about ? about : "",
                          is_start                      ? start_flags
                          : action->run == save         ? save_flags
                          : action->run == stop         ? stop_flags
                          : action->run == roll_back    ? rollback_flags
                          : action->run == fork_session ? fork_flags
                                                        : common_flags,
                          is_start,
                          action->operand_count,
                          action->operand_count + action->optional_count};
    AUTO_ARGUMENTS arguments;
    if (!arguments_parse(&arguments, &usage, argc, argv))
        return arguments.exit_code;
    AUTO_VIEW view = view_new(arguments_have(&arguments, "json"));
    struct invocation invocation = {action,
                                    &arguments,
                                    &view,
                                    arguments_operand(&arguments, 0),
                                    arguments_operand(&arguments, 1),
                                    BUFFER(GIB)};
    AUTO(cellkeep_error) *error = NULL;
    json_auto_t *answer = action->run(&invocation, &error);
    if (answer)
        print_answer(&invocation, answer);
    buffer_free(&invocation.text);
    if (answer)
        return 0;
    int code = report_error(error);
    /* A restart that fails is an executor that cannot start. */
    bool lives_on = invocation.was_refused && !text_equals(action->name, "restart");
    return lives_on && cellkeep_error_status(error) == CELLKEEP_UNAVAILABLE ? EXIT_FAILURE : code;
}

int verb_session(int argc, char **argv)
{
    for (size_t i = 0; i < COUNT(actions); i++)
        if (text_equals(argv[1], actions[i].name))
            return perform(&actions[i], argc - 1, argv + 1);

    AUTO_BUFFER about = BUFFER(64 * KIB);
    buffer_add(&about, "Keeps executors alive between commands; 'cellkeep run --session NAME' runs "
                       "in one.\n\nVerbs:");
    for (size_t i = 0; i < COUNT(actions); i++)
        buffer_printf(&about, "\n  %s %-*s  %s", actions[i].name, 29 - (int)strlen(actions[i].name),
                      actions[i].operands, actions[i].about);
    struct usage usage = {"session VERB [OPTIONS]", buffer_text(&about), common_flags,
                          .least_operands = 1, .most_operands = SIZE_MAX};
    AUTO_ARGUMENTS arguments;
    if (!arguments_parse(&arguments, &usage, argc, argv))
        return arguments.exit_code;
    return report_usage("a verb must follow 'session', not '%s'; 'cellkeep session --help' lists "
                        "them",
                        argv[1]);
}

#include "servers/mcp/tool_calls.h"

#include "servers/mcp/answers.h"
#include "servers/mcp/arguments.h"
#include "servers/mcp/background.h"
#include "servers/mcp/export.h"
#include "servers/mcp/files.h"
#include "servers/mcp/news.h"
#include "servers/mcp/progress.h"
#include "servers/mcp/remarks.h"
#include "sessions/person.h"
#include "support/handles.h"
#include "support/text.h"

struct tool_call {
    /* No longer open once the client has cancelled. */
    struct request request;
    struct progress progress;
    enum tool tool;
    /* Without the code. */
    json_t *arguments;
    /* For a close: what it says of the files that went. */
    struct buffer discarded;
    struct file_copy copy;
    /* The answer to its first operation. A read lists the path before it fetches it, and an export
     * is made before it is put. */
    json_t *earlier;
};

static const struct {
    enum call_operation operation;
    cellkeep_query query;
} operations[] = {
    [TOOL_EXECUTE] = {CALL_EXECUTE},
    [TOOL_VARIABLES] = {CALL_QUERY, CELLKEEP_QUERY_VARIABLES},
    [TOOL_HISTORY] = {CALL_QUERY, CELLKEEP_QUERY_HISTORY},
    [TOOL_CHECKPOINT] = {CALL_QUERY, CELLKEEP_QUERY_CHECKPOINT},
    [TOOL_ROLLBACK] = {CALL_QUERY, CELLKEEP_QUERY_ROLLBACK},
    [TOOL_FORK] = {CALL_FORK},
    [TOOL_DROP_CHECKPOINT] = {CALL_QUERY, CELLKEEP_QUERY_DROP_CHECKPOINT},
    [TOOL_RESTART] = {CALL_RESTART},
    [TOOL_EXPORT_NOTEBOOK] = {CALL_EXPORT},
    [TOOL_CLOSE_SESSION] = {CALL_CLOSE},
    [TOOL_WRITE_FILE] = {CALL_PUT_FILE},
    [TOOL_READ_FILE] = {CALL_LIST_FILES},
    [TOOL_LIST_FILES] = {CALL_LIST_FILES},
    [TOOL_WAIT] = {CALL_WAIT},
    [TOOL_INTERRUPT] = {CALL_INTERRUPT},
};

static void tool_call_free(struct tool_call *tool_call)
{
    if (!tool_call)
        return;
    request_drop(&tool_call->request);
    progress_free(&tool_call->progress);
    json_decref(tool_call->arguments);
    buffer_free(&tool_call->discarded);
    file_copy_free(&tool_call->copy);
    json_decref(tool_call->earlier);
    free(tool_call);
}
DEFINE_CLEANUP(tool_call)

static size_t room_for_text(const struct session *session)
{
    double cap =
        cellkeep_options_number(session_settings(session)->options, CELLKEEP_OPTION_MAX_OUTPUT);
    return cap > 0 && cap < MAX_READ_SIZE ? (size_t)cap : MAX_READ_SIZE;
}

/* For a call that did not fail. `reply` is the outcome's JSON. */
static json_t *make_answer(const struct call *call, struct session *session, const json_t *reply,
                           struct buffer *remarks)
{
    const struct tool_call *tool_call = call->data;
    json_t *heard_warnings = call->cancelled ? NULL : news_heard_warnings(session);
    switch (tool_call->tool) {
    case TOOL_EXECUTE:
        if (call->operation == CALL_BACKGROUND)
            return background_answer(call, reply, heard_warnings, remarks);
        return reply ? answer_block(reply, heard_warnings, remarks) : NULL;
    case TOOL_WAIT:
    case TOOL_INTERRUPT:
        return background_answer(call, reply, heard_warnings, remarks);
    case TOOL_VARIABLES:
        return answer_variables(reply);
    case TOOL_HISTORY:
        return answer_history(reply);
    case TOOL_CHECKPOINT:
        return answer_text(false, "Took checkpoint '%s'.", call->query.text);
    case TOOL_ROLLBACK:
        return answer_rollback(reply);
    case TOOL_FORK:
        return answer_fork(session_name(call->fork), reply);
    case TOOL_DROP_CHECKPOINT:
        return answer_text(false, "Dropped checkpoint '%s'.", call->query.text);
    case TOOL_RESTART:
        return answer_text(false, "The kernel was restarted, and earlier variables are gone.");
    case TOOL_EXPORT_NOTEBOOK:
        return export_answer(call, session, tool_call->earlier, remarks);
    case TOOL_CLOSE_SESSION:
        remarks_add(remarks, "%s", buffer_text(&tool_call->discarded));
        return answer_text(false, "Closed session '%s'.", session_name(session));
    case TOOL_WRITE_FILE:
        return file_write_answer(reply);
    case TOOL_READ_FILE:
        return file_read_answer(&tool_call->copy, tool_call->arguments, room_for_text(session),
                                remarks);
    case TOOL_LIST_FILES:
        return file_list_answer(reply, room_for_text(session), remarks);
    }
    return NULL;
}

static cellkeep_status open_fork(struct call *call, struct session *source, cellkeep_error **error)
{
    const json_t *arguments = ((const struct tool_call *)call->data)->arguments;
    if (!(call->fork_options = cellkeep_fork_options_new()))
        return fail_memory(error);
    cellkeep_fork_options_set_isolated(call->fork_options, call->isolates_fork = true);
    double step;
    if (json_to_number(json_object_get(arguments, "step"), &step))
        cellkeep_fork_options_set_step(call->fork_options, (size_t)step);
    struct session *fork =
        session_open_fork(source, call, json_text_or(arguments, "name", ""), NULL, error);
    if (!fork)
        return CELLKEEP_UNAVAILABLE;
    news_pass_over_start(fork);
    session_unref(fork);
    return CELLKEEP_OK;
}

static cellkeep_status prepare(struct call *call, struct session *session, cellkeep_error **error)
{
    struct tool_call *tool_call = call->data;
    if (tool_call->tool == TOOL_CLOSE_SESSION)
        session_tell_discarded(session, &tool_call->discarded);
    else if (tool_call->tool == TOOL_EXPORT_NOTEBOOK)
        return export_prepare(call, session, tool_call->arguments, &tool_call->copy, error);
    else if (call->operation == CALL_FORK)
        return open_fork(call, session, error);
    else if (call->operation == CALL_PUT_FILE)
        return file_write_prepare(&tool_call->copy, tool_call->arguments, error);
    else if (call->operation == CALL_GET_FILE)
        return file_read_prepare(&tool_call->copy, call->file.path, tool_call->earlier, error);
    return CELLKEEP_OK;
}

/* A read goes on after a bad path too, since the get words that better. */
static bool goes_on(struct call *call, const struct call_outcome *outcome)
{
    struct tool_call *tool_call = call->data;
    bool is_exported = call->operation == CALL_EXPORT && !outcome->error;
    bool is_listed = tool_call->tool == TOOL_READ_FILE && call->operation == CALL_LIST_FILES &&
                     (!outcome->error || cellkeep_error_status(outcome->error) == CELLKEEP_INVALID);
    if (!is_exported && !is_listed)
        return false;
    tool_call->earlier = json_read(outcome->json, outcome->size, NULL);
    call->operation = is_exported ? CALL_PUT_FILE : CALL_GET_FILE;
    return true;
}

static void finish(struct call *call, struct session *session, const struct call_outcome *outcome)
{
    AUTO(tool_call) *tool_call = call->data;
    if (outcome->end != CALL_SERVED || outcome->cut_short) {
        if (!call->cancelled && session_was_stopped_by_person(session))
            request_reply(&tool_call->request,
                          answer_text(true,
                                      "The person who watches session '%s' has stopped it, and "
                                      "this call did not finish.",
                                      session_name(session)));
        return;
    }
    enum tool tool = tool_call->tool;
    bool is_answered = !call->cancelled;
    if (!is_answered && (tool_only_reads(tool) || call_is_beside_queue(call)))
        return;
    AUTO_BUFFER remarks = REMARKS;
    if (is_answered)
        news_tell(session, &tool_call->request, &remarks);
    json_auto_t *reply = json_read(outcome->json, outcome->size, NULL);
    json_auto_t *answer =
        outcome->error ? answer_error(outcome->error) : make_answer(call, session, reply, &remarks);
    if (!outcome->error &&
        (tool == TOOL_CHECKPOINT || tool == TOOL_ROLLBACK || tool == TOOL_RESTART))
        record_add(session_record(session), RECORD_REMARK, answer_summary(answer));

    if (tool == TOOL_CLOSE_SESSION)
        news_clear(session);
    if (is_answered) {
        if (json_array_size(json_object_get(reply, "changed_files")) ||
            (tool == TOOL_WRITE_FILE && !outcome->error))
            news_tell_of_work_dir(session, false, &remarks);
        answer_add_remarks(answer, &remarks);
        request_reply(&tool_call->request, TAKE(answer));
    } else if (tool == TOOL_EXECUTE && !outcome->error) {
        news_add_cancelled(session, tool, json_text_or(reply, "note", "the code had run already"));
    } else if (tool != TOOL_CLOSE_SESSION) {
        news_add_cancelled(session, tool, answer_summary(answer));
    }
}

static void see(struct call *call, cellkeep_event *event)
{
    struct tool_call *tool_call = call->data;
    cellkeep_event_type type = cellkeep_event_get_type(event);
    size_t size;
    const char *text = cellkeep_event_text(event, &size);
    /* It has a line of its own, even after output that did not end one. */
    if (type == CELLKEEP_EVENT_PROGRESS)
        progress_note(&tool_call->progress, "\n", 1);
    if (type == CELLKEEP_EVENT_STDOUT || type == CELLKEEP_EVENT_STDERR ||
        type == CELLKEEP_EVENT_PROGRESS)
        progress_note(&tool_call->progress, text, size);
    if (type == CELLKEEP_EVENT_PROGRESS)
        progress_note(&tool_call->progress, "\n", 1);
}

static int64_t tick(struct call *call)
{
    struct tool_call *tool_call = call->data;
    /* At once, so that the rest of its batch need not wait until it has ended. */
    if (call->cancelled)
        request_drop(&tool_call->request);
    return progress_report(&tool_call->progress, &tool_call->request);
}

static cellkeep_status make_block(struct call *call, json_t *arguments, cellkeep_error **error)
{
    call->block = arguments_make_block(arguments, error);
    if (!call->block)
        return CELLKEEP_INVALID;
    json_object_del(arguments, "code");
    TRY(cellkeep_block_set_comment(call->block, json_text_or(arguments, "comment", NULL), error));
    /* False does not undo the server's --atomic. */
    if (json_is_true(json_object_get(arguments, "atomic")))
        cellkeep_block_set_atomic(call->block, true);
    double seconds;
    if (!json_to_number(json_object_get(arguments, "timeout"), &seconds))
        return CELLKEEP_OK;
    return cellkeep_block_set_timeout(call->block, seconds, error);
}

static struct query_arguments make_query(enum tool tool, const json_t *arguments)
{
    double step;
    if (json_to_number(json_object_get(arguments, "step"), &step))
        return (struct query_arguments){CELLKEEP_QUERY_ROLLBACK_TO_STEP, "", (size_t)step};
    return (struct query_arguments){operations[tool].query, json_text_or(arguments, "label", "")};
}

/* A call's caller is its request's id, as JSON, after its client's prefix. */
static char *caller_of(const struct mcp_client *client, const json_t *id)
{
    AUTO_FREE char *text = id ? json_to_text(id) : NULL;
    return text ? text_format("%s%s", client->id_prefix, text) : NULL;
}

static cellkeep_status refuse_unknown(struct sessions *sessions, const char *owner,
                                      const char *name, cellkeep_error **error)
{
    AUTO_BUFFER names = BUFFER(MIB);
    sessions_list(sessions, owner, &names);
    return fail(error, CELLKEEP_INVALID,
                "there is no session '%s'; execute starts one. Open now: %s", name,
                names.size ? names.data : "none");
}

/* After a success, the request is the session's. */
static cellkeep_status submit(struct request *request, enum tool tool, json_t *arguments,
                              cellkeep_error **error)
{
    static const struct call_handlers handlers = {
        .prepare = prepare, .see = see, .tick = tick, .goes_on = goes_on, .finish = finish};
    struct sessions *sessions = request->client->sessions;
    const char *owner = request->client->owner;
    TRY(tool_check(sessions_settings(sessions)->options, tool, arguments, error));
    if (tool == TOOL_ROLLBACK &&
        !json_object_get(arguments, "step") == !json_object_get(arguments, "label"))
        return fail(error, CELLKEEP_INVALID, "rollback needs either step or label");
    AUTO_FREE char *caller = caller_of(request->client, request->id);
    AUTO(call) *call =
        caller ? call_new(&handlers, operations[tool].operation, caller, NULL) : NULL;
    if (!call)
        return fail_memory(error);
    call->sender = request->client;
    call->gives_up_when_held = true;
    if (tool == TOOL_EXECUTE)
        TRY(make_block(call, arguments, error));
    if (json_is_true(json_object_get(arguments, "background")))
        call->operation = CALL_BACKGROUND;
    if (call_is_beside_queue(call))
        TRY(background_read_arguments(call, arguments, error));
    AUTO(tool_call) *tool_call = call->data = malloc(sizeof *tool_call);
    if (!tool_call)
        return fail_memory(error);
    *tool_call = (struct tool_call){*request,    progress_begin(), tool, json_deep_copy(arguments),
                                    BUFFER(MIB), FILE_COPY_NONE};
    if (call->operation == CALL_QUERY)
        call->query = make_query(tool, tool_call->arguments);
    else if (!call_is_beside_queue(call))
        call->file = (struct file_arguments){json_text_or(tool_call->arguments, "path", NULL),
                                             tool_call->copy.local_path};
    /* The other operations are short, and better finished than left half done. */
    call->runs_to_end = tool != TOOL_EXECUTE && call->operation != CALL_LIST_FILES &&
                        call->operation != CALL_EXPORT;

    const char *name = tool_session(arguments);
    bool may_open = tool != TOOL_WAIT && tool != TOOL_INTERRUPT &&
                    (text_equals(name, DEFAULT_SESSION) || sessions_open_for(sessions, call));
    AUTO(cellkeep_error) *cause = NULL;
    cellkeep_status status = sessions_submit(sessions, owner, name, may_open, call, &cause);
    if (status == CELLKEEP_OK) {
        call = NULL;
        tool_call = NULL;
        return CELLKEEP_OK;
    }
    tool_call->request = (struct request){0};
    return status == CELLKEEP_NOT_STARTED ? refuse_unknown(sessions, owner, name, error)
                                          : fail_with(error, &cause);
}

void tool_calls_submit(struct request *request, enum tool tool, json_t *arguments)
{
    AUTO(cellkeep_error) *error = NULL;
    if (submit(request, tool, arguments, &error) != CELLKEEP_OK)
        request_reply(request, answer_error(error));
}

void tool_calls_cancel(const struct mcp_client *client, const json_t *id)
{
    AUTO_FREE char *caller = caller_of(client, id);
    if (caller)
        sessions_cancel(client->sessions, client->owner, caller);
}

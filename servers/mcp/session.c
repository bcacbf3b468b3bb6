#include "servers/mcp/session.h"

#include "servers/mcp/answers.h"
#include "servers/mcp/export.h"
#include "servers/mcp/history.h"
#include "support/handles.h"
#include "support/text.h"

#include <fcntl.h>

#define MAX_CALLS 64

struct mcp_session {
    char *name;
    cellkeep_executor *executor;
    bool started;
    /* Whether the executor is starting, or working on the first call. */
    bool busy;
    bool closing;
    struct call *calls;
    struct mcp_history history;
    int work_dir;
    /* What became of calls that were cancelled and so got no answer. The next answer tells it. */
    struct buffer untold;
};

struct mcp_session *mcp_session_new(const cellkeep_options *options, cellkeep_pool *pool,
                                    const char *name, cellkeep_error **error)
{
    struct mcp_session *session = malloc(sizeof *session);
    if (!session)
        return fail_memory(error), NULL;
    *session =
        (struct mcp_session){.name = strdup(name), .work_dir = -1, .untold = BUFFER(8 * KIB)};
    if (!session->name || !mcp_history_init(&session->history))
        fail_memory(error);
    else if ((pool && (session->executor = cellkeep_pool_take(pool, 0, NULL))) ||
             (session->executor = cellkeep_executor_new(options, error)))
        return session;
    mcp_session_free(session);
    return NULL;
}

static void remove_call(struct call **place)
{
    AUTO(call) *call = *place;
    *place = call->next;
}

void mcp_session_free(struct mcp_session *session)
{
    while (session->calls)
        remove_call(&session->calls);
    cellkeep_executor_free(session->executor);
    mcp_history_free(&session->history);
    close_descriptor(&session->work_dir);
    buffer_free(&session->untold);
    free(session->name);
    free(session);
}

void mcp_session_begin_stop(struct mcp_session *session)
{
    if (cellkeep_executor_begin_stop(session->executor, NULL) == CELLKEEP_OK)
        cellkeep_executor_dispatch(session->executor);
}

const char *mcp_session_name(const struct mcp_session *session)
{
    return session->name;
}

int mcp_session_fd(const struct mcp_session *session)
{
    return cellkeep_executor_fd(session->executor);
}

bool mcp_session_is_vacant(const struct mcp_session *session)
{
    return !session->started && !session->busy && !session->calls;
}

/* Answers the first call, and takes the answer over. */
static void finish_call(struct mcp_session *session, json_t *answer)
{
    struct request *request = &session->calls->request;
    if (request_is_open(request) && session->untold.size) {
        answer_prepend(answer, session->untold.data);
        buffer_free(&session->untold);
    }
    request_reply(request, answer);
    remove_call(&session->calls);
}

static void tell_later(struct mcp_session *session, const char *what, const char *outcome)
{
    AUTO_FREE char *line =
        text_format("[cellkeep: before this call, a cancelled %s: %s]\n", what, outcome);
    if (line && !text_ends(buffer_text(&session->untold), line))
        buffer_keep_tail(&session->untold, line, strlen(line));
    while (text_is_continuation(*buffer_text(&session->untold)))
        buffer_drop_front(&session->untold, 1);
}

static json_t *export_notebook(struct mcp_session *session, const struct call *call)
{
    AUTO(cellkeep_error) *error = NULL;
    const char *path = json_text_or(call->arguments, "path", "");
    bool overwrite = json_is_true(json_object_get(call->arguments, "overwrite"));
    if (export_save(session->history.notebook, session->work_dir, path, overwrite, &error))
        return answer_error(error);
    return answer_text(
        false, "Wrote %s in the work directory. Blocks: %zu.%s", path, session->history.blocks,
        session->history.incomplete ? " It says where it had to leave some out." : "");
}

static cellkeep_status begin_operation(struct mcp_session *session, const struct call *call,
                                       cellkeep_error **error)
{
    cellkeep_executor *executor = session->executor;
    session->closing = call->tool == TOOL_CLOSE_SESSION;
    if (session->closing)
        return cellkeep_executor_begin_stop(executor, error);
    if (!session->started)
        return cellkeep_executor_begin_start(executor, error);
    if (call->tool == TOOL_EXECUTE)
        return cellkeep_executor_begin_execute(executor, call->block, error);
    if (call->tool == TOOL_RESTART)
        return cellkeep_executor_begin_restart(executor, error);
    cellkeep_query query = call->tool == TOOL_CHECKPOINT ? CELLKEEP_QUERY_CHECKPOINT
                           : call->tool == TOOL_ROLLBACK ? CELLKEEP_QUERY_ROLLBACK
                                                         : CELLKEEP_QUERY_VARIABLES;
    return cellkeep_executor_begin_query(executor, query,
                                         json_text_or(call->arguments, "label", ""), 0, error);
}

static void begin_next_call(struct mcp_session *session)
{
    while (session->calls && !session->busy) {
        AUTO(cellkeep_error) *error = NULL;
        if (session->started && session->calls->tool == TOOL_EXPORT_NOTEBOOK)
            finish_call(session, export_notebook(session, session->calls));
        else if (begin_operation(session, session->calls, &error) == CELLKEEP_OK)
            session->busy = true;
        else
            finish_call(session, answer_error(error));
    }
}

static void finish_block(struct mcp_session *session, const cellkeep_result *result)
{
    AUTO_FREE char *text = cellkeep_result_to_json(result);
    size_t size = text ? strlen(text) : 0;
    json_auto_t *fields = text ? json_read(text, size, NULL) : NULL;
    mcp_history_add_block(&session->history, session->calls->block, result, size);
    if (!request_is_open(&session->calls->request))
        tell_later(session, "execute", json_text_or(fields, "note", "the code had run already"));
    finish_call(session, fields ? answer_block(fields) : NULL);
}

static void finish_order(struct mcp_session *session, const cellkeep_event *done)
{
    const struct call *call = session->calls;
    const char *label = json_text_or(call->arguments, "label", "");
    size_t size;
    const char *text = cellkeep_event_text(done, &size);
    json_auto_t *reply = json_read(text, size, NULL);
    json_t *answer;
    if (cellkeep_event_error(done))
        answer = answer_error(cellkeep_event_error(done));
    else if (call->tool == TOOL_VARIABLES)
        answer = answer_variables(reply);
    else if (call->tool == TOOL_CHECKPOINT)
        answer = answer_text(false, "Took checkpoint '%s'.", label);
    else if (call->tool == TOOL_ROLLBACK)
        answer = answer_rollback(label, reply);
    else
        answer = answer_text(false, "The kernel was restarted, and earlier variables are gone.");

    if (call->tool != TOOL_VARIABLES && !cellkeep_event_error(done))
        mcp_history_add_remark(&session->history, answer_summary(answer));
    if (call->tool != TOOL_VARIABLES && !request_is_open(&call->request))
        tell_later(session, tool_name(call->tool), answer_summary(answer));
    finish_call(session, answer);
}

/* Calls that wait behind this one get a new session of the same name. */
static void finish_close(struct mcp_session *session)
{
    finish_call(session, answer_text(false, "Closed session '%s'.", session->name));
    session->started = false;
    close_descriptor(&session->work_dir);
    buffer_free(&session->untold);
    mcp_history_free(&session->history);
    if (!mcp_history_init(&session->history))
        while (session->calls)
            finish_call(session, NULL);
}

static void finish_start(struct mcp_session *session, const cellkeep_error *error)
{
    if (error) {
        while (session->calls)
            finish_call(session, answer_error(error));
        return;
    }
    session->started = true;
    mcp_history_set_kernel(&session->history, session->executor);
    /* Held open, so that no link put in its place is followed. */
    session->work_dir =
        open(cellkeep_executor_work_dir(session->executor), O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static void take_event(struct mcp_session *session, cellkeep_event *event)
{
    cellkeep_event_type type = cellkeep_event_get_type(event);
    if (type == CELLKEEP_EVENT_DONE && session->busy) {
        AUTO(cellkeep_result) *result = cellkeep_event_take_result(event);
        session->busy = false;
        if (session->closing)
            finish_close(session);
        else if (!session->started)
            finish_start(session, cellkeep_event_error(event));
        else if (result)
            finish_block(session, result);
        else
            finish_order(session, event);
    } else if (session->calls && (type == CELLKEEP_EVENT_STDOUT || type == CELLKEEP_EVENT_STDERR ||
                                  type == CELLKEEP_EVENT_PROGRESS)) {
        size_t size;
        const char *text = cellkeep_event_text(event, &size);
        progress_note(&session->calls->progress, text, size);
        if (type == CELLKEEP_EVENT_PROGRESS)
            progress_note(&session->calls->progress, "\n", 1);
    }
}

int64_t mcp_session_advance(struct mcp_session *session)
{
    cellkeep_executor_dispatch(session->executor);
    for (cellkeep_event *event; (event = cellkeep_executor_next_event(session->executor));) {
        take_event(session, event);
        cellkeep_event_free(event);
    }
    begin_next_call(session);
    int64_t due = NEVER;
    for (struct call *call = session->calls; call; call = call->next) {
        int64_t own = progress_report(&call->progress, &call->request);
        due = own < due ? own : due;
    }
    return due;
}

cellkeep_status mcp_session_check_room(const struct mcp_session *session, cellkeep_error **error)
{
    size_t count = 0;
    for (const struct call *call = session->calls; call; call = call->next)
        count++;
    if (count < MAX_CALLS)
        return CELLKEEP_OK;
    return fail(error, CELLKEEP_BUSY, "session '%s' has %d calls waiting; let some finish first",
                session->name, MAX_CALLS);
}

void mcp_session_add(struct mcp_session *session, struct call *call)
{
    struct call **place = &session->calls;
    while (*place)
        place = &(*place)->next;
    *place = call;
}

void mcp_session_cancel(struct mcp_session *session, const json_t *id)
{
    struct call **place = &session->calls;
    while (*place && !json_equal((*place)->request.id, id))
        place = &(*place)->next;
    if (!*place)
        return;
    if (*place != session->calls || !session->busy || !(session->started || session->closing)) {
        remove_call(place);
        return;
    }
    request_drop(&session->calls->request);
    /* The other operations are short, and better finished than left half done. */
    if (session->calls->tool == TOOL_EXECUTE)
        cellkeep_executor_cancel(session->executor);
}

#include "servers/http/remote/operation.h"

#include "servers/http/fields.h"
#include "servers/http/remote/choices.h"
#include "servers/http/remote/displays.h"
#include "servers/http/remote/payload.h"
#include "servers/socket/queued.h"
#include "support/clock.h"
#include "support/handles.h"
#include "support/json.h"

#include <sys/param.h>

enum crossing {
    NO_DATA,
    /* The request's data is a value, or a file. */
    VALUE_UP,
    FILE_UP,
    /* The last frame's is a file. */
    FILE_DOWN,
    /* Or the text of the export that the request names. */
    EXPORT_DOWN,
};

/* Where no data crosses, the arguments are read as those of a request over a session's socket. The
 * others name the caller's files there, which here would be the server's. */
static const struct kind {
    const char *type;
    enum call_operation operation;
    enum crossing crossing;
} kinds[] = {
    {"start", CALL_START, FILE_UP},
    {"stop", CALL_CLOSE},
    {"restart", CALL_RESTART},
    {"execute", CALL_EXECUTE},
    {"recall", CALL_HANDLER_ONLY},
    {"query", CALL_QUERY},
    {"fork", CALL_FORK},
    {"seed", CALL_SEED},
    {"files", CALL_LIST_FILES},
    {"put", CALL_PUT_FILE, FILE_UP},
    {"get", CALL_GET_FILE, FILE_DOWN},
    {"save", CALL_SAVE, FILE_DOWN},
    {"report", CALL_EXPORT, EXPORT_DOWN},
    {"set-value", CALL_SET_VALUE, VALUE_UP},
    {"get-value", CALL_GET_VALUE},
};

static const enum limit limits_held[] = {LIMIT_CALLS, LIMIT_REQUEST_SIZE, LIMIT_UPLOAD_SIZE};

struct operation {
    const struct kind *kind;
    struct remote_request request;
    struct remote_feed *feed;
    struct payload payload;
    /* NULL until the call begins. */
    struct session *session;
    json_t *sent_files;
    /* Why the server itself has ended it, or NULL. */
    cellkeep_error *failure;

    /* Both outlast every session. */
    struct owner *owner;
    struct journal *journal;
    size_t held[COUNT(limits_held)];
    char *chat;
    int64_t began_at;
};

/* Before the feed ends, so that the client's next call finds the room. */
static void release(struct operation *operation, const char *outcome)
{
    for (size_t i = 0; i < COUNT(limits_held); i++)
        owner_give(operation->owner, limits_held[i], operation->held[i]);
    journal_add_call(operation->journal, &(struct logged_call){
                                             .owner = operation->owner->name,
                                             .chat = operation->chat,
                                             .session = operation->request.session,
                                             .tool = operation->kind->type,
                                             .outcome = outcome,
                                             .began_at = operation->began_at,
                                         });
}

static void operation_free(struct operation *operation)
{
    if (!operation)
        return;
    remote_request_free(&operation->request);
    remote_feed_unref(operation->feed);
    payload_free(&operation->payload);
    json_decref(operation->sent_files);
    cellkeep_error_free(operation->failure);
    free(operation->chat);
    free(operation);
}
DEFINE_CLEANUP(operation)

static json_t *argument(const struct operation *operation, const char *name)
{
    return json_object_get(operation->request.frame.header, name);
}

/* ---- While it runs ---- */

static cellkeep_status fit(const struct call *call, cellkeep_options *options,
                           cellkeep_error **error)
{
    const struct operation *operation = call->data;
    cellkeep_options_hold_server_calls(options, json_is_true(argument(operation, "approves")));
    return choices_apply(argument(operation, "options"),
                         sessions_settings(operation->owner->sessions), options, error);
}

static cellkeep_status prepare(struct call *call, struct session *session, cellkeep_error **error)
{
    struct operation *operation = call->data;
    operation->session = session;
    if (call->operation == CALL_START)
        return session_use_executor(session, remote_set_tools, &operation->request, error);
    if (call->operation != CALL_FORK)
        return CELLKEEP_OK;
    const char *name = operation->request.frame.body;
    if (!field_is_session_name(name))
        return fail(error, CELLKEEP_INVALID, "a fork needs a name of 1 to 64 printable characters");
    AUTO(cellkeep_error) *cause = NULL;
    session_unref(session_open_fork(session, call, name, NULL, &cause));
    return call->fork ? CELLKEEP_OK : fail_with(error, &cause);
}

static cellkeep_status add_event(struct operation *operation, cellkeep_event *event,
                                 cellkeep_error **error)
{
    displays_send_of_event(operation->feed, operation->sent_files, event);
    json_t *files = json_array();
    for (size_t i = 0; cellkeep_event_file(event, i); i++)
        json_array_append_new(files, json_string(cellkeep_event_file(event, i)));
    struct piece text = {0}, detail = {0};
    text.data = cellkeep_event_text(event, &text.size);
    if (!(detail.data = cellkeep_event_value(event, &detail.size))) {
        detail.data = cellkeep_event_json(event);
        detail.size = detail.data ? strlen(detail.data) : 0;
    }
    json_t *header = json_pack("{ss si sI sI so}", "type", "event", "event",
                               cellkeep_event_get_type(event), "text_size", (json_int_t)text.size,
                               "call", (json_int_t)cellkeep_event_call_id(event), "files", files);
    return remote_feed_add(operation->feed, header, (struct piece[]){text, detail}, 2, error);
}

/* A block whose events cannot be kept is stopped, since its reader would take a part for all. */
static void see(struct call *call, cellkeep_event *event)
{
    struct operation *operation = call->data;
    bool is_wanted = cellkeep_event_call_id(event) || json_is_true(argument(operation, "events"));
    if (is_wanted && operation->session && !operation->failure &&
        add_event(operation, event, &operation->failure) != CELLKEEP_OK)
        session_cancel(operation->session, REMOTE_CALLER);
}

/* A file is looked at before it is fetched, so that one which is too large is refused at once. */
static bool goes_on(struct call *call, const struct call_outcome *outcome)
{
    struct operation *operation = call->data;
    if (operation->kind->operation != CALL_GET_FILE || call->operation == CALL_GET_FILE)
        return false;
    json_auto_t *listing = json_read(outcome->json, outcome->size, NULL);
    const json_t *first = json_array_get(json_object_get(listing, "files"), 0);
    bool is_it = text_equals(basename(json_text_or(first, "path", "")), basename(call->file.path));
    size_t size = is_it ? (size_t)json_integer_value(json_object_get(first, "size")) : 0;
    call->operation = CALL_GET_FILE;
    return remote_feed_make_room(operation->feed, size, &operation->failure) == CELLKEEP_OK;
}

/* ---- Its end ---- */

/* The result of the record's last block, if that is the one which the client sent after so many. */
static struct piece recall(const struct operation *operation, struct session *session,
                           struct buffer *storage)
{
    const struct record *record = session_record(session);
    const struct socket_frame *frame = &operation->request.frame;
    size_t last = record->size;
    struct record_entry entry;
    for (size_t at = 0, next = 0; record_read(record, &next, storage, &entry); at = next)
        if (entry.kind == RECORD_BLOCK && entry.size > entry.code_size)
            last = at;
    if ((json_int_t)record->blocks <= frame_integer(frame, "blocks") ||
        !record_read(record, &last, storage, &entry) || entry.code_size != frame->size ||
        memcmp(entry.text, frame->body, frame->size) != 0)
        return (struct piece){""};
    return (struct piece){entry.text + entry.code_size, entry.size - entry.code_size};
}

static cellkeep_status describe(cellkeep_executor *executor, void *description,
                                cellkeep_error **error)
{
    AUTO_FREE char *text = cellkeep_executor_describe(executor);
    if (!text)
        return fail_memory(error);
    *(json_t **)description = json_read(text, strlen(text), NULL);
    return CELLKEEP_OK;
}

static json_t *describe_session(const struct operation *operation, struct session *session)
{
    if (operation->kind->operation == CALL_CLOSE)
        return json_object();
    AUTO_BUFFER news = BUFFER(MIB);
    session_tell_of_store(session, &news);
    const struct record *record = session_record(session);
    json_t *description = NULL;
    session_use_executor(session, describe, &description, NULL);
    return json_pack("{so? sI sI sb so}", "description", description, "blocks",
                     (json_int_t)record->blocks, "marks", (json_int_t)record->marks, "was_resumed",
                     session_was_resumed(session), "news",
                     json_from_bytes(buffer_text(&news), news.size));
}

static const char *word_for_failure(const struct call *call, const struct call_outcome *outcome)
{
    if (outcome->cut_short)
        return "stopped";
    return call->cancelled ? "cancelled" : "error";
}

/* Returns whether the block has ended well. It has run, so its result is never refused. */
static bool conclude_block(struct operation *operation, json_t *header, struct piece body)
{
    json_auto_t *result = json_read(body.data, body.size, NULL);
    const char *folder = json_text_or(json_object_get(header, "description"), "output_dir", NULL);
    displays_send_of_result(operation->feed, operation->sent_files, result, folder);
    remote_feed_make_room(operation->feed, body.size, NULL);
    if (operation->failure)
        json_object_set_new(header, "problem",
                            json_string(cellkeep_error_message(operation->failure)));
    return text_equals(json_text_or(result, "status", NULL), "ok");
}

/* Moves the answer from the body to the header, and puts a file's content in its place. */
static cellkeep_status attach_file(const struct call *call, json_t *header, struct piece *body,
                                   struct buffer *storage, cellkeep_error **error)
{
    struct operation *operation = call->data;
    json_object_set_new(header, "answer", json_read(body->data, body->size, NULL));
    if (operation->kind->crossing == FILE_DOWN)
        return payload_open_download(&operation->payload, header, body, error);
    AUTO(cellkeep_error) *cause = NULL;
    AUTO_FREE char *text = cellkeep_notebook_to_text(call->notebook, call->file.path, &cause);
    if (!text)
        return fail_with(error, &cause);
    if (!buffer_add(storage, text))
        return fail_memory(error);
    *body = (struct piece){buffer_text(storage), storage->size};
    return CELLKEEP_OK;
}

static cellkeep_status conclude(const struct call *call, struct session *session,
                                const struct call_outcome *outcome, cellkeep_error **error)
{
    struct operation *operation = call->data;
    json_auto_t *header = describe_session(operation, session);
    json_object_set_new(header, "type", json_string("done"));
    json_object_update_new(header, payload_describe(&operation->payload));
    struct piece body = {outcome->json, outcome->size};
    AUTO_BUFFER storage = BUFFER(GIB);
    enum crossing crossing = operation->kind->crossing;
    if (call->operation == CALL_HANDLER_ONLY)
        body = recall(operation, session, &storage);
    else if (crossing == FILE_DOWN || crossing == EXPORT_DOWN)
        TRY(attach_file(call, header, &body, &storage, error));
    bool is_ok = true;
    if (call->operation == CALL_EXECUTE)
        is_ok = conclude_block(operation, header, body);
    else
        TRY(remote_feed_make_room(operation->feed, body.size, error));
    release(operation, is_ok ? "ok" : word_for_failure(call, outcome));
    remote_feed_end(operation->feed, TAKE(header), body);
    return CELLKEEP_OK;
}

static void end_with_error(struct operation *operation, const char *outcome,
                           const cellkeep_error *error)
{
    release(operation, outcome);
    remote_feed_end_with_error(operation->feed, payload_describe(&operation->payload), error);
}

static void end_unbegun(struct operation *operation)
{
    release(operation, "stopped");
    remote_feed_end_with_word(operation->feed, "unbegun");
}

static void finish(struct call *call, struct session *session, const struct call_outcome *outcome)
{
    AUTO(operation) *operation = call->data;
    if (outcome->end == CALL_DROPPED) {
        end_unbegun(operation);
        return;
    }
    bool has_result = call->operation == CALL_EXECUTE && outcome->size && !outcome->error;
    const cellkeep_error *error = has_result ? NULL : operation->failure;
    AUTO(cellkeep_error) *own = NULL;
    if (!error && !(error = outcome->error)) {
        if (outcome->end == CALL_WITHDRAWN || call->operation != operation->kind->operation)
            fail(&own, CELLKEEP_CANCELLED, "it was cancelled before it began");
        else
            conclude(call, session, outcome, &own);
        error = own;
    }
    if (error)
        end_with_error(operation, word_for_failure(call, outcome), error);
}

/* ---- Its beginning ---- */

static cellkeep_status limit_timeout(struct operation *operation, cellkeep_error **error)
{
    double seconds;
    if (!json_to_number(argument(operation, "timeout"), &seconds))
        return CELLKEEP_OK;
    TRY(choices_limit_timeout(&seconds, sessions_settings(operation->owner->sessions), error));
    return json_object_set_new(operation->request.frame.header, "timeout", json_real(seconds)) < 0
               ? fail_memory(error)
               : CELLKEEP_OK;
}

static cellkeep_status read_arguments(struct call *call, struct operation *operation,
                                      cellkeep_error **error)
{
    struct socket_frame *frame = &operation->request.frame;
    struct payload *payload = &operation->payload;
    const struct quota *quotas = operation->owner->quotas;
    TRY(limit_timeout(operation, error));
    switch (operation->kind->crossing) {
    case NO_DATA:
        return queued_read_arguments(call, frame, error);
    case VALUE_UP:
        TRY(queued_read_arguments(call, frame, error));
        return payload_map_upload(payload, &call->value.data, &call->value.size, error);
    case FILE_UP:
        if (call->operation == CALL_START && payload->upload < 0)
            return CELLKEEP_OK;
        TRY(payload_name_upload(payload, frame->header, error));
        call->file.max_size = quotas[LIMIT_UPLOAD_SIZE].limit;
        break;
    case FILE_DOWN:
        TRY(payload_name_download(payload, error));
        call->file.max_size = quotas[LIMIT_DOWNLOAD_SIZE].limit;
        call->file.with_work_dir = frame_flag(frame, "with_work_dir");
        call->file.is_portable = frame_flag(frame, "portable");
        if (call->operation == CALL_GET_FILE)
            call->operation = CALL_LIST_FILES;
        break;
    case EXPORT_DOWN:
        call->file.is_clean = frame_flag(frame, "clean");
        call->file.verifies = frame_flag(frame, "verify");
        break;
    }
    call->file.path = frame->body;
    call->file.local_path = payload->path;
    return CELLKEEP_OK;
}

static bool needs_own_options(const struct operation *operation)
{
    const struct session_settings *settings = sessions_settings(operation->owner->sessions);
    return !choices_change_nothing(argument(operation, "options"), settings) ||
           (json_is_true(argument(operation, "approves")) &&
            cellkeep_options_is_set(settings->options, CELLKEEP_OPTION_TOOLS));
}

static cellkeep_status submit(struct operation *operation, const char *scope,
                              struct session *session, cellkeep_error **error)
{
    static const struct call_handlers
        usual = {.prepare = prepare, .see = see, .goes_on = goes_on, .finish = finish},
        fitting = {.fit = fit, .prepare = prepare, .see = see, .finish = finish};
    bool starts = operation->kind->operation == CALL_START;
    AUTO(call) *call = call_new(starts && needs_own_options(operation) ? &fitting : &usual,
                                operation->kind->operation, REMOTE_CALLER, operation);
    if (!call)
        return fail_memory(error);
    call->answers_input = true;
    call->runs_to_end = call->operation == CALL_CLOSE;
    TRY(read_arguments(call, operation, error));
    TRY(session ? session_submit(session, call, error)
                : sessions_submit(operation->owner->sessions, scope, operation->request.session,
                                  starts, call, error));
    call = NULL;
    return CELLKEEP_OK;
}

static struct operation *operation_new(const struct kind *kind, struct exchange *exchange,
                                       struct remote_request *request, struct remote_feed *feed)
{
    struct operation *operation = malloc(sizeof *operation);
    if (!operation)
        return NULL;
    *operation = (struct operation){
        .kind = kind,
        .request = *request,
        .feed = remote_feed_ref(feed),
        .payload = payload_with(take_descriptor(&exchange->body_file)),
        .sent_files = json_object(),
        .owner = exchange->owner,
        .journal = &exchange->server->journal,
        .chat = exchange->chat ? strdup(exchange->chat) : NULL,
        .began_at = clock_now(),
    };
    *request = (struct remote_request){0};
    for (size_t i = 0; i < COUNT(limits_held); i++) {
        operation->held[i] = exchange->held[limits_held[i]];
        exchange->held[limits_held[i]] = 0;
    }
    return operation;
}

void operation_submit(struct exchange *exchange, struct remote_request *request,
                      struct session *session, struct remote_feed *feed)
{
    const struct kind *kind = kinds;
    while (kind < kinds + COUNT(kinds) && !remote_request_is(request, kind->type))
        kind++;
    AUTO(cellkeep_error) *error = NULL;
    AUTO(operation) *operation = NULL;
    if (kind == kinds + COUNT(kinds))
        fail(&error, CELLKEEP_UNSUPPORTED, "the server is cellkeep %s, which has no '%.64s'",
             cellkeep_version(), request->frame.type);
    else if (!(operation = operation_new(kind, exchange, request, feed)))
        fail_memory(&error);
    if (!operation)
        remote_feed_end_with_error(feed, NULL, error);
    else if (submit(operation, exchange->scope, session, &error) == CELLKEEP_OK)
        operation = NULL;
    else if (session && session_is_ending(session))
        end_unbegun(operation);
    else
        end_with_error(operation, "refused", error);
}

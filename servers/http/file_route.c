/* PUT and GET of /sessions/NAME/files/PATH. A file passes through one of the server's own, so that
 * a slow client keeps no session waiting. */
#include "servers/http/fields.h"
#include "servers/http/routes.h"
#include "servers/http/spool.h"
#include "servers/mcp/files.h"
#include "sessions/work_dir.h"
#include "support/bell.h"
#include "support/clock.h"
#include "support/handles.h"
#include "support/lock.h"
#include "support/text.h"

#include <fcntl.h>
#include <stdio.h>

struct file_call {
    struct exchange *exchange;
    struct file_target target;
    enum call_operation operation;
    struct file_copy copy;
    /* The library's answer. */
    json_t *reply;
    int bell;
    pthread_mutex_t lock;
    bool has_ended;
};

static bool begin(struct exchange *exchange, const char *url)
{
    struct file_call *file_call = exchange->data = malloc(sizeof *file_call);
    if (!file_call)
        return refuse_for_errno(&exchange->refusal, "cannot take the request");
    *file_call = (struct file_call){.exchange = exchange,
                                    .copy = FILE_COPY_NONE,
                                    .bell = bell_new(),
                                    .lock = PTHREAD_MUTEX_INITIALIZER};
    if (file_call->bell < 0)
        return refuse_for_errno(&exchange->refusal, "cannot take the request");
    if (!field_read_file_target(url, &file_call->target))
        return refuse(&exchange->refusal, MHD_HTTP_BAD_REQUEST, "path",
                      "a file is at /sessions/NAME/files/PATH, with a name of 1 to 64 printable "
                      "characters and a relative path without \"..\"");
    if (exchange->server->is_draining)
        return refuse_for_drain(&exchange->refusal);
    const char *path = file_call->target.path;
    bool is_folder = !*path || text_ends(path, "/");
    if (!text_equals(exchange->method, "PUT")) {
        file_call->operation = is_folder ? CALL_LIST_FILES : CALL_GET_FILE;
    } else if (is_folder) {
        return refuse(&exchange->refusal, MHD_HTTP_BAD_REQUEST, "path", "the path names no file");
    } else if (exchange_header(exchange, "Content-Range")) {
        return refuse(&exchange->refusal, MHD_HTTP_BAD_REQUEST, "request", "a file is put whole");
    } else {
        file_call->operation = CALL_PUT_FILE;
        exchange->keeps_body = BODY_IN_FILE;
        if ((exchange->body_file = spool_new()) < 0)
            return refuse_for_errno(&exchange->refusal, "cannot hold the file");
        snprintf(file_call->copy.local_path, sizeof file_call->copy.local_path, "/proc/self/fd/%d",
                 exchange->body_file);
    }
    return exchange_hold(exchange, LIMIT_CALLS, 1);
}

static void end(struct exchange *exchange)
{
    AUTO_FREE struct file_call *file_call = exchange->data;
    file_target_free(&file_call->target);
    file_copy_free(&file_call->copy);
    json_decref(file_call->reply);
    close_descriptor(&file_call->bell);
    pthread_mutex_destroy(&file_call->lock);
}

static size_t size_of(const json_t *file)
{
    return (size_t)json_integer_value(json_object_get(file, "size"));
}

static cellkeep_status prepare(struct call *call, struct session *session, cellkeep_error **error)
{
    (void)session;
    struct file_call *file_call = call->data;
    return call->operation == CALL_GET_FILE
               ? file_read_prepare(&file_call->copy, call->file.path, NULL, error)
               : CELLKEEP_OK;
}

/* A file is looked at before it is fetched, so that one which is too large is refused at once. */
static bool goes_on(struct call *call, const struct call_outcome *outcome)
{
    struct file_call *file_call = call->data;
    if (call->operation == file_call->operation || outcome->error)
        return false;
    json_auto_t *listing = json_read(outcome->json, outcome->size, NULL);
    const json_t *first = json_array_get(json_object_get(listing, "files"), 0);
    /* The listing of a folder begins with something else, and the library will refuse that. */
    bool is_it = text_equals(basename(json_text_or(first, "path", "")), basename(call->file.path));
    call->operation = CALL_GET_FILE;
    return exchange_hold(file_call->exchange, LIMIT_DOWNLOAD_SIZE, is_it ? size_of(first) : 0);
}

/* `absent` is the status for a path that leads nowhere. */
static bool refuse_for_error(struct refusal *refusal, const cellkeep_error *error, unsigned absent)
{
    cellkeep_status status = cellkeep_error_status(error);
    return refuse(refusal,
                  status == CELLKEEP_INVALID ? absent
                  : status == CELLKEEP_BUSY  ? MHD_HTTP_CONFLICT
                                             : MHD_HTTP_SERVICE_UNAVAILABLE,
                  "call", "%s", cellkeep_error_message(error));
}

static void finish(struct call *call, struct session *session, const struct call_outcome *outcome)
{
    struct file_call *file_call = call->data;
    struct refusal *refusal = &file_call->exchange->refusal;
    bool has_looked = call->operation == CALL_LIST_FILES && session_is_started(session);
    if (outcome->end != CALL_SERVED || outcome->cut_short || call->cancelled)
        refuse(refusal, MHD_HTTP_SERVICE_UNAVAILABLE, "call", "the session was stopped");
    else if (outcome->error)
        refuse_for_error(refusal, outcome->error,
                         has_looked ? MHD_HTTP_NOT_FOUND : MHD_HTTP_BAD_REQUEST);
    else
        file_call->reply = json_read(outcome->json, outcome->size, NULL);
    LOCK_SCOPE(&file_call->lock);
    file_call->has_ended = true;
    bell_ring(file_call->bell);
}

static bool has_ended(struct file_call *file_call)
{
    LOCK_SCOPE(&file_call->lock);
    return file_call->has_ended;
}

static bool submit(struct file_call *file_call)
{
    static const struct call_handlers handlers = {
        .prepare = prepare, .goes_on = goes_on, .finish = finish};
    struct refusal *refusal = &file_call->exchange->refusal;
    const struct owner *owner = file_call->exchange->owner;
    const char *scope = file_call->exchange->scope, *name = file_call->target.session;
    bool puts = file_call->operation == CALL_PUT_FILE;
    struct call *call =
        call_new(&handlers, puts ? CALL_PUT_FILE : CALL_LIST_FILES, "file", file_call);
    if (!call)
        return refuse_for_errno(refusal, "cannot take the request");
    call->sender = file_call;
    call->file.path = file_call->target.path;
    call->file.local_path = file_call->copy.local_path;
    bool may_open = sessions_open_for(owner->sessions, call);
    AUTO(cellkeep_error) *error = NULL;
    cellkeep_status status = sessions_submit(owner->sessions, scope, name, may_open, call, &error);
    if (status == CELLKEEP_OK)
        return true;
    call_free(call);
    refuse_for_error(refusal, error, MHD_HTTP_BAD_REQUEST);
    struct session *session = sessions_find(owner->sessions, scope, name);
    if (!session && status == CELLKEEP_NOT_STARTED)
        refusal->status = MHD_HTTP_NOT_FOUND;
    else if (!session && status == CELLKEEP_BUSY)
        refusal->status = MHD_HTTP_TOO_MANY_REQUESTS;
    session_unref(session);
    return false;
}

/* False if the client went away first. */
static bool await_end(struct file_call *file_call)
{
    const struct owner *owner = file_call->exchange->owner;
    while (!has_ended(file_call))
        if (!exchange_wait(file_call->exchange, file_call->bell, NEVER)) {
            sessions_cancel_sent_by(owner->sessions, file_call);
            while (!has_ended(file_call))
                exchange_wait_for_bell(file_call->bell);
            return false;
        }
    return true;
}

static bool respond_with_file(struct exchange *exchange, struct file_call *file_call)
{
    AUTO_CLOSE int fd = open(file_call->copy.local_path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return refuse_for_errno(&exchange->refusal, "cannot read its copy of the file");
    file_copy_free(&file_call->copy);
    size_t size = size_of(file_call->reply);
    /* It may have grown since it was looked at. */
    if (!exchange_hold(exchange, LIMIT_DOWNLOAD_SIZE, size))
        return false;
    AUTO_BUFFER disposition = BUFFER(4 * KIB);
    field_write_attachment(&disposition, file_call->target.path);
    const struct header headers[] = {{"Content-Disposition", buffer_text(&disposition)}, {0}};
    return exchange_respond(exchange, MHD_HTTP_OK, "application/octet-stream",
                            spool_response(&fd, size), headers);
}

static bool respond(struct exchange *exchange, struct file_call *file_call)
{
    if (file_call->operation == CALL_GET_FILE)
        return respond_with_file(exchange, file_call);
    AUTO_FREE char *text = json_to_text(file_call->reply);
    return text && exchange_respond_text(exchange, MHD_HTTP_OK, "application/json", text, NULL);
}

static bool serve(struct exchange *exchange)
{
    struct file_call *file_call = exchange->data;
    struct logged_call logged = {
        .owner = exchange->owner->name,
        .chat = exchange->chat,
        .session = file_call->target.session,
        .tool = file_call->operation == CALL_PUT_FILE ? "PUT" : "GET",
        .began_at = clock_now(),
    };
    bool is_cancelled = submit(file_call) && !await_end(file_call);
    exchange_release(exchange, LIMIT_CALLS);
    exchange_release(exchange, LIMIT_UPLOAD_SIZE);
    close_descriptor(&exchange->body_file);
    bool is_served = !exchange->refusal.status && respond(exchange, file_call);
    logged.outcome = is_served ? "ok" : is_cancelled ? "cancelled" : "error";
    journal_add_call(&exchange->server->journal, &logged);
    return is_served;
}

const struct route file_route = {
    .path = "/sessions/", .methods = "GET, HEAD, PUT", .begin = begin, .serve = serve, .end = end};

/* What the page can ask of a session. Only the arguments listed here are passed on, and never a
 * path on the server or a limit. */
#include "servers/watch/routes.h"

#include "servers/http/spool.h"
#include "servers/watch/conversation.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/remove.h"
#include "support/text.h"

#include <fcntl.h>
#include <sys/stat.h>

#define ROOT "/watch/api/"

struct task {
    const struct action *action;
    json_t *arguments;
    /* For a file on its way to the page; or NULL. */
    char *folder;
};

struct action {
    const char *name;
    bool (*serve)(struct conversation *conversation, struct task *task);
    /* The request to the session, and the arguments that go into its header. */
    const char *request, *keys;
    /* It takes its turn among the session's calls. */
    bool is_queued;
    cellkeep_query query;
};

static json_t *header_for(const struct task *task)
{
    const struct action *action = task->action;
    json_t *header = json_pack("{si}", "query", (int)action->query), *value;
    const char *key;
    json_object_foreach(task->arguments, key, value) {
        if (text_among(key, action->keys))
            json_object_set(header, key, value);
    }
    return header;
}

static bool ask_and_respond(struct conversation *conversation, const struct task *task,
                            const struct buffer *body)
{
    AUTO_FRAME reply = {0};
    return conversation_ask(conversation, task->action->request, header_for(task),
                            buffer_text(body), body->size, &reply) &&
           exchange_respond_text(conversation->exchange, MHD_HTTP_OK, "application/json",
                                 reply.body, NULL);
}

static bool pass_on(struct conversation *conversation, struct task *task)
{
    return ask_and_respond(conversation, task, &conversation->exchange->body);
}

static bool run_cell(struct conversation *conversation, struct task *task)
{
    conversation->outlasts_page = true;
    return pass_on(conversation, task);
}

static const char *path_in(const struct task *task)
{
    return json_text_or(task->arguments, "path", "");
}

static void write_paths(struct buffer *body, const char *in_session, const char *on_server)
{
    buffer_append(body, in_session, strlen(in_session) + 1);
    buffer_add(body, on_server ? on_server : "");
}

static bool upload(struct conversation *conversation, struct task *task)
{
    AUTO_FREE char *file =
        text_format("/proc/%d/fd/%d", getpid(), conversation->exchange->body_file);
    AUTO_BUFFER body = BUFFER(MIB);
    write_paths(&body, path_in(task), file);
    /* The descriptor must not come to mean another file while the session may still open it. */
    conversation->outlasts_page = true;
    return ask_and_respond(conversation, task, &body);
}

/* Has the session write a file of that name, and responds with it. */
static bool fetch(struct conversation *conversation, struct task *task, const char *path,
                  const char *name)
{
    struct exchange *exchange = conversation->exchange;
    AUTO_FREE char *folder = text_format("%s/cellkeep-watch-XXXXXX", spool_folder());
    if (!folder || !mkdtemp(folder))
        return refuse_for_errno(&exchange->refusal, "cannot make a folder");
    task->folder = TAKE(folder);
    AUTO_FREE char *file = text_format("%s/%s", task->folder, name);
    AUTO_BUFFER body = BUFFER(MIB);
    write_paths(&body, path, file);
    AUTO_FRAME reply = {0};
    if (!conversation_ask(conversation, task->action->request, header_for(task), body.data,
                          body.size, &reply))
        return false;
    AUTO_CLOSE int fd = open(file, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return refuse_for_errno(&exchange->refusal, "cannot read the copy");
    return exchange_hold(exchange, LIMIT_DOWNLOAD_SIZE, (size_t)status.st_size) &&
           exchange_respond(exchange, MHD_HTTP_OK, "application/octet-stream",
                            spool_response(&fd, (size_t)status.st_size), NULL);
}

/* The file is looked at first, so that one which is too large is never copied. */
static bool download(struct conversation *conversation, struct task *task)
{
    const char *path = path_in(task);
    AUTO_FRAME reply = {0};
    if (!conversation_ask(conversation, "files", NULL, path, strlen(path), &reply))
        return false;
    json_auto_t *listing = json_read(reply.body, reply.size, NULL);
    const json_t *first = json_array_get(json_object_get(listing, "files"), 0);
    size_t size = (size_t)json_integer_value(json_object_get(first, "size"));
    return exchange_hold(conversation->exchange, LIMIT_DOWNLOAD_SIZE, size) &&
           fetch(conversation, task, path, "file");
}

static bool report(struct conversation *conversation, struct task *task)
{
    const char *format = json_text_or(task->arguments, "format", "");
    if (!text_equals(format, "html") && !text_equals(format, "ipynb") && !text_equals(format, "py"))
        return refuse(&conversation->exchange->refusal, MHD_HTTP_BAD_REQUEST, "request",
                      "a report's format is html, ipynb or py");
    AUTO_FREE char *name = text_format("report.%s", format);
    return name && fetch(conversation, task, "", name);
}

static const struct action actions[] = {
    {"sessions"},
    {"look", pass_on, "look", "epoch entries text_version displays_version"},
    {"entry", pass_on, "entry", "epoch number"},
    {"hold", pass_on, "hold", "on let_go"},
    {"interrupt", pass_on, "interrupt", ""},
    {"run", run_cell, "execute", "language", true},
    {"variables", pass_on, "query", "", true, CELLKEEP_QUERY_VARIABLES},
    {"history", pass_on, "query", "", true, CELLKEEP_QUERY_HISTORY},
    {"rollback", pass_on, "query", "cursor", true, CELLKEEP_QUERY_ROLLBACK_TO_STEP},
    {"fork", pass_on, "fork", "step", true},
    {"files", pass_on, "files", "", true},
    {"upload", upload, "put", "", true},
    {"download", download, "get", "", true},
    {"report", report, "report", "clean", true},
};

static bool begin(struct exchange *exchange, const char *url)
{
    const struct action *action = actions;
    while (action < actions + COUNT(actions) && !text_equals(action->name, url + strlen(ROOT)))
        action++;
    if (action == actions + COUNT(actions))
        return refuse(&exchange->refusal, MHD_HTTP_NOT_FOUND, "path", "there is no such action");
    if (action->is_queued && exchange->server->is_draining)
        return refuse_for_drain(&exchange->refusal);
    struct task *task = exchange->data = calloc(1, sizeof *task);
    if (!task)
        return refuse_for_errno(&exchange->refusal, "cannot take the request");
    const char *arguments = exchange_header(exchange, "Cellkeep-Arguments");
    task->action = action;
    task->arguments = arguments ? json_read(arguments, strlen(arguments), NULL) : json_object();
    if (!json_is_object(task->arguments))
        return refuse(&exchange->refusal, MHD_HTTP_BAD_REQUEST, "request",
                      "the header Cellkeep-Arguments must be a JSON object");
    exchange->keeps_body = action->serve == upload ? BODY_IN_FILE : BODY_IN_MEMORY;
    if (action->serve == upload && (exchange->body_file = spool_new()) < 0)
        return refuse_for_errno(&exchange->refusal, "cannot hold the file");
    return !action->is_queued || exchange_hold(exchange, LIMIT_CALLS, 1);
}

static bool list_sessions(struct exchange *exchange)
{
    json_auto_t *sessions = conversation_list_sessions(exchange);
    AUTO_FREE char *text = sessions ? json_to_text(sessions) : NULL;
    return text && exchange_respond_text(exchange, MHD_HTTP_OK, "application/json", text, NULL);
}

static bool serve(struct exchange *exchange)
{
    struct task *task = exchange->data;
    if (!task->action->serve)
        return list_sessions(exchange);
    AUTO_CONVERSATION conversation;
    return conversation_begin(&conversation, exchange,
                              json_text_or(task->arguments, "session", "")) &&
           task->action->serve(&conversation, task);
}

static void end(struct exchange *exchange)
{
    AUTO_FREE struct task *task = exchange->data;
    json_decref(task->arguments);
    if (task->folder)
        remove_tree(task->folder);
    free(task->folder);
}

const struct route watch_action_route = {
    .path = ROOT,
    .methods = "POST",
    .is_for_own_page = true,
    .begin = begin,
    .serve = serve,
    .end = end,
};

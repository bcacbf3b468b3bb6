/* The requests on a sandbox's files, all but uploads. A path is only ever followed inside the
 * sandbox, so it reaches what code there could reach, and no more. */
#include "servers/e2b/files.h"

#include "servers/http/spool.h"
#include "support/embedded.h"
#include "support/remove.h"
#include "support/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#define MAX_ANSWER_SIZE (128 * MIB)
#define MAX_DEPTH 500

char *files_read_path(struct request *request, const char *given)
{
    char *path = given ? wire_read_path(given) : NULL;
    if (!path)
        request_refuse(request, "a path must be UTF-8, without a NUL, and under 4,096 bytes");
    return path;
}

void files_name_staged(char name[STAGED_NAME_SIZE])
{
    char id[ID_SIZE];
    text_random(id, sizeof id);
    snprintf(name, STAGED_NAME_SIZE, ".cellkeep-%s", id);
}

static void add_python(struct buffer *script, const struct shell *shell)
{
    AUTO_FREE char *text = cellkeep_executor_describe(shell->executor);
    json_auto_t *description = text ? json_read(text, strlen(text), NULL) : NULL;
    buffer_add(script, "exec");
    wire_add_word(script, json_text_or(description, "python", "python3"));
    buffer_add(script, " -I -S -X utf8 -c");
}

json_t *files_operate(struct shell *shell, const char *operation, const char *path,
                      json_t *arguments, struct refusal *refusal)
{
    json_auto_t *order = arguments;
    json_object_update_new(order, json_pack("{ss ss}", "operation", operation, "path", path));
    AUTO_FREE char *text = json_to_text(order);
    AUTO_BUFFER script = BUFFER(MIB), printed = BUFFER(MAX_ANSWER_SIZE);
    add_python(&script, shell);
    wire_add_word(&script, embedded_find("e2b/in_place.py")->data);
    wire_add_word(&script, text ? text : "");
    if (!shell_ask(shell, &script, &printed, refusal))
        return NULL;
    json_auto_t *answer = json_read(buffer_text(&printed), printed.size, NULL);
    json_int_t status = json_integer_value(json_object_get(answer, "status"));
    if (json_is_object(answer) && !status)
        return json_incref(answer);
    bool is_refusal = status >= MHD_HTTP_BAD_REQUEST && status <= MHD_HTTP_INSUFFICIENT_STORAGE;
    refuse(refusal, is_refusal ? (unsigned)status : MHD_HTTP_INTERNAL_SERVER_ERROR, "call", "%s",
           json_text_or(answer, "message", "the sandbox gave no answer that can be read"));
    return NULL;
}

/* An empty path is left out of Connect's JSON. Takes over `arguments`. */
static bool serve_operation(struct request *request, const char *operation, const char *key,
                            json_t *arguments)
{
    json_auto_t *own = arguments;
    AUTO_FREE char *path = files_read_path(
        request, json_object_get(request->body, key) ? wire_text(request->body, key) : "");
    if (path && text_equals(operation, "remove") && text_among(path, "/ " HOME_FOLDER))
        return request_refuse(request, "%s cannot be removed", path);
    AUTO(shell) *shell =
        path ? shell_take(request->sandbox, request->client, request->refusal) : NULL;
    json_t *answer =
        shell ? files_operate(shell, operation, path, TAKE(own), request->refusal) : NULL;
    return answer && request_respond(request, MHD_HTTP_OK, answer);
}

bool serve_stat(struct request *request)
{
    return serve_operation(request, "get_info", "path", json_object());
}

bool serve_list_dir(struct request *request)
{
    json_int_t depth = json_integer_value(json_object_get(request->body, "depth"));
    return serve_operation(request, "list_dir", "path",
                           json_pack("{sI}", "depth", depth < MAX_DEPTH ? depth : MAX_DEPTH));
}

bool serve_make_dir(struct request *request)
{
    return serve_operation(request, "make_dir", "path", json_object());
}

bool serve_move(struct request *request)
{
    AUTO_FREE char *destination = files_read_path(request, wire_text(request->body, "destination"));
    return destination && serve_operation(request, "move", "source",
                                          json_pack("{ss}", "destination", destination));
}

bool serve_remove(struct request *request)
{
    return serve_operation(request, "remove", "path", json_object());
}

/* Returns a copy that has no name, or -1. */
static int copy_out(struct request *request, struct shell *shell, const char *source)
{
    AUTO_FREE char *folder = text_format("%s/cellkeep-spool-XXXXXX", spool_folder());
    if (!folder || !mkdtemp(folder)) {
        refuse_for_errno(request->refusal, "cannot hold the file");
        return -1;
    }
    AUTO_FREE char *copy = text_format("%s/file", folder);
    int fd = -1;
    if (shell_get(shell, source, copy, request->refusal) &&
        (fd = open(copy, O_RDONLY | O_CLOEXEC)) < 0)
        refuse_for_errno(request->refusal, "cannot read its copy of the file");
    remove_tree(folder);
    return fd;
}

static int fetch(struct request *request, struct shell *shell, const char *path)
{
    /* The library alone can get most files, and no Python has to start. */
    const char *inside = wire_path_in_place(path);
    json_int_t known_size = *inside == '/' ? -1 : shell_measure(shell, inside);
    if (known_size >= 0)
        return exchange_hold(request->exchange, LIMIT_DOWNLOAD_SIZE, (size_t)known_size)
                   ? copy_out(request, shell, inside)
                   : -1;
    char staged[STAGED_NAME_SIZE];
    files_name_staged(staged);
    json_int_t limit = (json_int_t)request->all->owner->quotas[LIMIT_DOWNLOAD_SIZE].limit;
    json_auto_t *found =
        files_operate(shell, "fetch", path, json_pack("{ss sI}", "staged", staged, "limit", limit),
                      request->refusal);
    if (!found)
        return -1;
    const char *source = json_text_or(found, "source", "");
    size_t size = (size_t)json_integer_value(json_object_get(found, "size"));
    int fd = exchange_hold(request->exchange, LIMIT_DOWNLOAD_SIZE, size)
                 ? copy_out(request, shell, source)
                 : -1;
    if (text_equals(source, staged)) {
        AUTO_BUFFER script = BUFFER(KIB);
        buffer_printf(&script, "rm -f %s", staged);
        shell->client = -1;
        shell_ask(shell, &script, NULL, &(struct refusal){0});
    }
    return fd;
}

bool serve_download(struct request *request)
{
    AUTO_FREE char *given = request_parameter(request, "path");
    AUTO_FREE char *path = files_read_path(request, given);
    AUTO(shell) *shell =
        path ? shell_take(request->sandbox, request->client, request->refusal) : NULL;
    AUTO_CLOSE int fd = shell ? fetch(request, shell, path) : -1;
    struct stat status;
    /* It may have grown since it was looked at. */
    if (fd < 0 || fstat(fd, &status) < 0 ||
        !exchange_hold(request->exchange, LIMIT_DOWNLOAD_SIZE, (size_t)status.st_size))
        return false;
    static const struct header headers[] = {{"Content-Disposition", "attachment"}, {0}};
    return exchange_respond(request->exchange, MHD_HTTP_OK, "application/octet-stream",
                            spool_response(&fd, (size_t)status.st_size), headers);
}

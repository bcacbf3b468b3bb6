/* POST /files: one file as the body, or any number as a form. Each replaces its destination whole
 * or not at all. */
#include "servers/e2b/files.h"

#include "servers/http/spool.h"
#include "support/files.h"
#include "support/text.h"

#include <stdio.h>

#define PIECE_SIZE (64 * KIB)

struct upload {
    struct request *request;
    struct shell *shell;
    /* What the query names, or NULL. */
    char *given_path;
    json_t *written;
    /* The form's file that is being read, or NULL; and its content so far. */
    char *part_name;
    int part;
    size_t part_size;
};

static void upload_free(struct upload *upload)
{
    shell_give(upload->shell);
    free(upload->given_path);
    json_decref(upload->written);
    free(upload->part_name);
    close_descriptor(&upload->part);
}

static bool write_file(struct upload *upload, const char *given, int content, bool is_gzip)
{
    struct refusal *refusal = upload->request->refusal;
    AUTO_FREE char *path = files_read_path(upload->request, given);
    if (!path)
        return false;
    char local_path[32], staged[STAGED_NAME_SIZE];
    snprintf(local_path, sizeof local_path, "/proc/self/fd/%d", content);
    files_name_staged(staged);
    /* The library alone can do it, if the path is in the work directory and has no link. */
    const char *inside = wire_path_in_place(path);
    if (is_gzip || *inside == '/' ||
        !shell_put(upload->shell, local_path, inside, &(struct refusal){0})) {
        if (!shell_put(upload->shell, local_path, staged, refusal))
            return false;
        json_auto_t *answer =
            files_operate(upload->shell, "place", path,
                          json_pack("{ss sb}", "staged", staged, "is_gzip", is_gzip), refusal);
        if (!answer)
            return false;
    }
    json_array_append_new(upload->written, json_pack("{ss ss ss}", "name", strrchr(path, '/') + 1,
                                                     "type", "file", "path", path));
    return true;
}

static bool end_part(struct upload *upload)
{
    AUTO_FREE char *name = TAKE(upload->part_name);
    AUTO_CLOSE int part = take_descriptor(&upload->part);
    if (!name)
        return true;
    AUTO_FREE char *plain = wire_read_form_name(name);
    return write_file(upload, upload->given_path ? upload->given_path : plain, part, false);
}

static enum MHD_Result take_piece(void *data, enum MHD_ValueKind kind, const char *key,
                                  const char *name, const char *type, const char *encoding,
                                  const char *piece, uint64_t offset, size_t size)
{
    (void)kind, (void)type, (void)encoding;
    struct upload *upload = data;
    if (!text_equals(key, "file"))
        return MHD_YES;
    name = name ? name : "";
    /* A file's first piece may be empty. */
    if (!offset && (upload->part_size || !text_equals(name, upload->part_name))) {
        if (!end_part(upload))
            return MHD_NO;
        upload->part_name = strdup(name);
        upload->part = spool_new();
        upload->part_size = 0;
    }
    upload->part_size += size;
    if (upload->part_name && upload->part >= 0 && file_write_all(upload->part, piece, size))
        return MHD_YES;
    refuse_for_errno(upload->request->refusal, "cannot hold the file");
    return MHD_NO;
}

static bool write_form(struct upload *upload)
{
    struct exchange *exchange = upload->request->exchange;
    AUTO_FREE char *piece = malloc(PIECE_SIZE);
    struct MHD_PostProcessor *form =
        piece
            ? microhttpd.create_post_processor(exchange->connection, PIECE_SIZE, take_piece, upload)
            : NULL;
    bool is_read = form;
    ssize_t size = 0;
    for (off_t at = 0; is_read && (size = pread(exchange->body_file, piece, PIECE_SIZE, at)) > 0;
         at += size)
        is_read = microhttpd.post_process(form, piece, (size_t)size);
    if (form && microhttpd.destroy_post_processor(form) && is_read && !size && upload->part_name)
        return end_part(upload);
    if (!exchange->refusal.status)
        request_refuse(upload->request, "the form is malformed, or has no file");
    return false;
}

bool serve_upload(struct request *request)
{
    const char *type = exchange_header(request->exchange, "Content-Type");
    const char *encoding = exchange_header(request->exchange, "Content-Encoding");
    bool is_form = type && text_starts(type, "multipart/form-data");
    if (encoding && (is_form || !text_equals(encoding, "gzip")))
        return request_refuse_feature(request, "that Content-Encoding");
    CLEANUP(upload_free)
    struct upload upload = {request,
                            shell_take(request->sandbox, request->client, request->refusal),
                            request_parameter(request, "path"), json_array(), .part = -1};
    if (!upload.shell)
        return false;
    /* One with a NUL must not be taken for none. */
    if (!upload.given_path && microhttpd.lookup_connection_value(request->exchange->connection,
                                                                 MHD_GET_ARGUMENT_KIND, "path"))
        return files_read_path(request, NULL);
    bool is_written =
        is_form ? write_form(&upload)
                : write_file(&upload, upload.given_path, request->exchange->body_file, encoding);
    return is_written && request_respond(request, MHD_HTTP_OK, TAKE(upload.written));
}

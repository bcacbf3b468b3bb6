#include "servers/e2b/snapshots.h"

#include "sessions/sweep.h"
#include "support/files.h"
#include "support/text.h"

#include <dirent.h>
#include <fcntl.h>

#define RECORD_SUFFIX ".json"
#define MAX_NAME_SIZE 200

/* A file of the snapshot's, to free; with an empty id and suffix, the folder. */
static char *path_of(const struct request *request, const char *id, const char *suffix)
{
    AUTO_FREE char *folder = records_folder(request->all, SANDBOX_PREFIX "snapshots");
    return folder ? text_format("%s/%s%s", folder, id, suffix) : NULL;
}

static void remove_file(const struct request *request, const char *id, const char *suffix)
{
    AUTO_FREE char *path = path_of(request, id, suffix);
    if (path)
        unlink(path);
}

/* The records that the request may see. */
static json_t *read_all(const struct request *request)
{
    json_t *records = json_array();
    AUTO_FREE char *path = path_of(request, "", "");
    DIR *folder = path ? opendir(path) : NULL;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        json_auto_t *record = text_ends(entry->d_name, RECORD_SUFFIX)
                                  ? records_read(dirfd(folder), entry->d_name)
                                  : NULL;
        const json_t *terms = json_object_get(record, "terms");
        if (wire_is_id(wire_text(record, "id")) && wire_text(terms, "template") &&
            wire_are_variables(json_object_get(terms, "envVars")) &&
            text_equals(wire_text(terms, "scope"), request->exchange->scope))
            json_array_append(records, record);
    }
    if (folder)
        closedir(folder);
    return records;
}

static json_int_t time_of(const json_t *record)
{
    return json_integer_value(json_object_get(record, "createdAt"));
}

static bool is_called(const json_t *record, const char *name)
{
    return text_equals(wire_text(record, "id"), name) ||
           text_equals(wire_text(record, "name"), name);
}

json_t *snapshots_find(const struct request *request, const char *name)
{
    json_auto_t *records = read_all(request);
    json_t *newest = NULL, *record;
    size_t index;
    json_array_foreach(records, index, record) {
        if (is_called(record, name) && (!newest || time_of(record) > time_of(newest)))
            newest = record;
    }
    return json_incref(newest);
}

static int open_image(const struct request *request, const char *id)
{
    AUTO_FREE char *path = path_of(request, id, STORE_SUFFIX);
    return path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
}

int snapshots_open(const struct request *request, const json_t *record)
{
    return open_image(request, wire_text(record, "id"));
}

static bool save(const struct request *request, const char *id, struct refusal *refusal)
{
    AUTO_FREE char *folder = path_of(request, "", ""), *path = path_of(request, id, STORE_SUFFIX);
    if (!folder || !path || !folder_make(folder, 0700))
        return refuse_for_errno(refusal, "cannot write in its state directory");
    size_t room = sweep_room(sandboxes_store(request->all), request->sandbox->scope, NULL);
    struct call *call = errand_new_call(CALL_SAVE);
    /* To the library, 0 is no limit. */
    if (call)
        call->file = (struct file_arguments){.local_path = path, .max_size = room ? room : 1};
    struct errand errand;
    errand_begin(&errand, sandbox_session(request->sandbox), call, NULL);
    return errand_await(&errand, (struct patience){request->client, request->sandbox->down_bell},
                        refusal);
}

int snapshots_take_nameless(const struct request *request, struct refusal *refusal)
{
    char id[ID_SIZE];
    text_random(id, sizeof id);
    if (!save(request, id, refusal))
        return -1;
    int fd = open_image(request, id);
    if (fd < 0)
        refuse_for_errno(refusal, "cannot read what it has saved");
    remove_file(request, id, STORE_SUFFIX);
    return fd;
}

static json_t *describe(const json_t *record)
{
    return json_pack("{ss s[s*]}", "snapshotID", wire_text(record, "id"), "names",
                     wire_text(record, "name"));
}

static bool write_record(struct request *request, const json_t *record)
{
    AUTO_FREE char *path = path_of(request, "", "");
    AUTO_FREE char *name = text_format("%s" RECORD_SUFFIX, wire_text(record, "id"));
    AUTO_CLOSE int folder = path && name ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    return (folder >= 0 && records_write(folder, name, record, true)) ||
           refuse_for_errno(request->refusal, "cannot write in its state directory");
}

bool serve_snapshot(struct request *request)
{
    const char *name = wire_text(request->body, "name");
    if (json_is_false(json_object_get(request->body, "memory")))
        return request_refuse_feature(request, "a snapshot of the files alone");
    if (name && (strlen(name) > MAX_NAME_SIZE || templates_have(&request->all->templates, name)))
        return request_refuse(request, "a snapshot's name has up to %d bytes, and is no template's",
                              MAX_NAME_SIZE);
    char id[ID_SIZE];
    text_random(id, sizeof id);
    json_auto_t *record =
        json_pack("{ss ss* ss sI sO}", "id", id, "name", name, "sandboxID", request->sandbox->id,
                  "createdAt", (json_int_t)wire_now(), "terms", request->sandbox->terms);
    if (!record)
        return refuse_for_memory(request->refusal);
    if (!sandbox_enter(request->sandbox, request->refusal))
        return false;
    bool is_saved = save(request, id, request->refusal);
    sandbox_leave(request->sandbox);
    if (is_saved && write_record(request, record))
        return request_respond(request, MHD_HTTP_CREATED, describe(record));
    remove_file(request, id, STORE_SUFFIX);
    return false;
}

bool serve_snapshot_list(struct request *request)
{
    AUTO_FREE char *sandbox = request_parameter(request, "sandboxID");
    AUTO_FREE char *name = request_parameter(request, "name");
    json_auto_t *records = read_all(request), *items = json_array();
    size_t index;
    json_t *record;
    json_array_foreach(records, index, record) {
        if ((sandbox && !text_equals(wire_text(record, "sandboxID"), sandbox)) ||
            (name && !is_called(record, name)))
            continue;
        json_t *cursor = json_sprintf("%020lld%s", time_of(record), wire_text(record, "id"));
        json_array_append_new(items, json_pack("[oo]", cursor, describe(record)));
    }
    return request_respond_page(request, items, false);
}

bool serve_snapshot_removal(struct request *request)
{
    if (templates_have(&request->all->templates, request->name))
        return request_refuse_feature(request, "deleting one of the server's templates");
    json_auto_t *records = read_all(request);
    bool is_found = false;
    size_t index;
    json_t *record;
    json_array_foreach(records, index, record) {
        if (!is_called(record, request->name))
            continue;
        remove_file(request, wire_text(record, "id"), RECORD_SUFFIX);
        remove_file(request, wire_text(record, "id"), STORE_SUFFIX);
        is_found = true;
    }
    return is_found ? request_respond_empty(request)
                    : refuse(request->refusal, MHD_HTTP_NOT_FOUND, "template",
                             "the snapshot was not found");
}

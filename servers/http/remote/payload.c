#include "servers/http/remote/payload.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

void payload_free(struct payload *payload)
{
    if (payload->mapping)
        munmap(payload->mapping, payload->mapped_size);
    close_descriptor(&payload->upload);
    close_descriptor(&payload->download);
    file_copy_free(&payload->copy);
}

cellkeep_status payload_map_upload(struct payload *payload, const char **data, size_t *size,
                                   cellkeep_error **error)
{
    struct stat status;
    if (payload->upload < 0 || fstat(payload->upload, &status) < 0 || !status.st_size)
        return fail(error, CELLKEEP_INVALID, "the request lacks its value");
    void *mapping = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, payload->upload, 0);
    if (mapping == MAP_FAILED)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "the server cannot hold the value");
    *data = payload->mapping = mapping;
    *size = payload->mapped_size = (size_t)status.st_size;
    return CELLKEEP_OK;
}

cellkeep_status payload_name_upload(struct payload *payload, const json_t *facts,
                                    cellkeep_error **error)
{
    if (payload->upload < 0)
        return fail(error, CELLKEEP_INVALID, "the request lacks its file");
    if (json_is_true(json_object_get(facts, "executable")))
        fchmod(payload->upload, 0700);
    json_int_t seconds = 0, nanoseconds = 0;
    bool has_time =
        json_unpack(json_object_get(facts, "modified"), "[II]", &seconds, &nanoseconds) == 0;
    const struct timespec time = {seconds, nanoseconds};
    if (has_time)
        futimens(payload->upload, (struct timespec[]){time, time});
    struct file_copy *copy = &payload->copy;
    snprintf(copy->local_path, sizeof copy->local_path, "/proc/self/fd/%d", payload->upload);
    payload->path = copy->local_path;
    return CELLKEEP_OK;
}

cellkeep_status payload_name_download(struct payload *payload, cellkeep_error **error)
{
    TRY(file_read_prepare(&payload->copy, "", NULL, error));
    payload->path = payload->copy.local_path;
    return CELLKEEP_OK;
}

cellkeep_status payload_open_download(struct payload *payload, json_t *facts, struct piece *content,
                                      cellkeep_error **error)
{
    struct stat status;
    payload->download = open(payload->path, O_RDONLY | O_CLOEXEC);
    if (payload->download < 0 || fstat(payload->download, &status) < 0)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "the server cannot read its copy");
    json_object_set_new(facts, "executable", json_boolean(status.st_mode & S_IXUSR));
    json_object_set_new(
        facts, "modified",
        json_pack("[II]", (json_int_t)status.st_mtim.tv_sec, (json_int_t)status.st_mtim.tv_nsec));
    *content = (struct piece){.size = (size_t)status.st_size, .fd = payload->download};
    return CELLKEEP_OK;
}

json_t *payload_describe(const struct payload *payload)
{
    return json_pack("{ss*}", "copy", payload->path);
}

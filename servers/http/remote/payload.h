/* The server's end of a file or a value that crosses. No request chooses its path. */
#pragma once

#include "servers/http/remote/feed.h"
#include "servers/mcp/files.h"

struct payload {
    /* What the client has sent, or -1. */
    int upload;
    void *mapping;
    size_t mapped_size;
    struct file_copy copy;
    /* The copy, once it has been made; or -1. */
    int download;
    /* For the library; NULL until it has been named. */
    const char *path;
};

/* Takes over the file, which may be -1. */
static inline struct payload payload_with(int upload)
{
    return (struct payload){.upload = upload, .copy = FILE_COPY_NONE, .download = -1};
}

void payload_free(struct payload *payload);

/* A file's facts are "executable" and "modified", as [seconds, nanoseconds]. */

cellkeep_status payload_map_upload(struct payload *payload, const char **data, size_t *size,
                                   cellkeep_error **error);
cellkeep_status payload_name_upload(struct payload *payload, const json_t *facts,
                                    cellkeep_error **error);
cellkeep_status payload_name_download(struct payload *payload, cellkeep_error **error);
/* Once the library has written it: adds its facts, and lends its content. */
cellkeep_status payload_open_download(struct payload *payload, json_t *facts, struct piece *content,
                                      cellkeep_error **error);
/* An object with the path as "copy", which a client replaces with its own in any message. */
json_t *payload_describe(const struct payload *payload);

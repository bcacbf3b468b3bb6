/* The tools on files. The library moves each file and keeps its path inside the work directory. The
 * server's end is a copy of its own, whose name no call chooses. */
#pragma once

#include "support/error.h"
#include "support/json.h"

#define MAX_WRITTEN_SIZE 16000000
#define MAX_WRITTEN_TEXT "16 MB"
/* Each call fetches the whole file, even for a part. */
#define MAX_READ_SIZE 64000000
#define MAX_READ_TEXT "64 MB"

struct file_copy {
    /* What is to be written, or the folder for what is read; else -1. */
    int fd;
    /* That folder, or NULL. */
    char *folder;
    /* For the library. */
    char local_path[48];
};

#define FILE_COPY_NONE ((struct file_copy){.fd = -1})

void file_copy_free(struct file_copy *copy);

/* ---- file_write.c ---- */

cellkeep_status file_copy_fill(struct file_copy *copy, const char *data, size_t size,
                               cellkeep_error **error);
/* Fills the copy with the arguments' content. */
cellkeep_status file_write_prepare(struct file_copy *copy, const json_t *arguments,
                                   cellkeep_error **error);
json_t *file_write_answer(const json_t *reply);

/* ---- file_read.c ---- */

/* Makes a place for the copy, unless the library's `listing` of the path shows it to be too large.
 */
cellkeep_status file_read_prepare(struct file_copy *copy, const char *path, const json_t *listing,
                                  cellkeep_error **error);
/* `room` is how many bytes of text an answer may have. */
json_t *file_read_answer(const struct file_copy *copy, const json_t *arguments, size_t room,
                         struct buffer *remarks);

/* ---- file_list.c ---- */

json_t *file_list_answer(const json_t *listing, size_t room, struct buffer *remarks);

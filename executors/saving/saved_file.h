/* A saved session's file, as docs/internals/formats.md describes it, while it is being written or
 * read. The steps block, and run on a thread, one at a time. */
#pragma once

#include "executors/saving/container.h"
#include "filetree/draft.h"

#include <jansson.h>
#include <stdatomic.h>

#define SAVED_FORMAT 1
/* The members, in their order. */
#define HEADER_MEMBER "cellkeep.json"
#define RECORD_MEMBER "record.jsonl"
#define FILES_PREFIX "files/"
#define FILES_MEMBER "files.json"
#define VARIABLES_PREFIX "variables/"
#define END_MEMBER "end"
#define MAX_JSON_MEMBER (512 * MIB)
#define MAX_RECORD_MEMBER (2 * GIB)

struct saved_file {
    /* Absolute. */
    char *path;
    /* On this machine. NULL if files are not to be saved. */
    char *work_dir;
    /* The session's. Once a file has been opened, only those that are as they were at the save. */
    json_t *secrets;
    /* Given to a save, and found by a resume. The record may be NULL. */
    json_t *header;
    char *record;
    uint64_t max_size;
    /* To the kernel, for the step on variables. It does not block. */
    int socket;
    atomic_bool is_stopped;

    /* Regular files that were saved or put back; and {"name", "reason"} for each that was not. */
    size_t file_count;
    json_t *left_out;
    /* Some of those have content: they are not just sockets, say, or what the file never had. */
    bool misses_files;
    uint64_t variables_size, size;

    /* The steps' own. */
    uint64_t holes;
    struct draft draft;
    struct packer *packer;
    int fd;
    struct unpacker *unpacker;
    struct file_entry member;
};

/* A step that was stopped, or lost its kernel, gives CELLKEEP_CANCELLED and no error. */
typedef cellkeep_status saved_file_step(struct saved_file *file, cellkeep_error **error);

/* The caller fills in the first group of fields. */
void saved_file_init(struct saved_file *file);
/* A file that was not committed leaves nothing. */
void saved_file_free(struct saved_file *file);
/* The first is for a file that has content, and the second for one that has none. */
void saved_file_leave_out(struct saved_file *file, const char *path, const char *reason);
void saved_file_pass_over(struct saved_file *file, const char *path, const char *reason);
/* What tells this save from every other, once it has been begun or opened. */
const char *saved_file_id(const struct saved_file *file);
/* Waits for poll()'s `events` on the socket. False once stopped. */
bool saved_file_await_socket(struct saved_file *file, short events);

/* writing.c: all that comes before the variables; the variables; the end, and the file's name. */
saved_file_step saved_file_begin, saved_file_receive_variables, saved_file_commit;
/* reading.c: whether the open file begins as a saved session does, of any format. */
bool saved_file_is_one(int fd);
/* reading.c: the header, the record and the files; and then the rest, which it checks. */
saved_file_step saved_file_open, saved_file_send_variables;
/* unpacking.c: puts `member`, whose path is `path` in the work directory, in place, and notes it in
 * `made`. Returns an errno if the disk fails. */
int saved_file_unpack(struct saved_file *file, const char *path, json_t *made);
/* Puts secrets back in the files that were `made`, or else removes them. */
void saved_file_fill_blanks(struct saved_file *file, const json_t *blanks, json_t *made);

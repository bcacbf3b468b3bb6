/* A saved session's file, as docs/internals/formats.md describes it, while it is being written or
 * read. The steps block, and run on a thread, one at a time. */
#pragma once

#include "executors/saving/autosave.h"
#include "executors/saving/container.h"
#include "filetree/draft.h"
#include "filetree/rules/file_rules.h"

#include <jansson.h>
#include <stdatomic.h>

#define SAVED_FORMAT 2
#define SAVED_PIECE_SIZE PACKER_PIECE_SIZE
#define PORTABLE_WAS_ASKED_FOR "the portable part alone was asked for"
/* The members, in their order. */
#define HEADER_MEMBER "cellkeep.json"
#define RECORD_MEMBER "record.jsonl"
#define FILES_PREFIX "files/"
#define FILES_MEMBER "files.json"
#define PACKAGES_PREFIX "packages/"
#define VARIABLES_PREFIX "variables/"
#define END_MEMBER "end"
#define MAX_JSON_MEMBER (512 * MIB)
#define MAX_RECORD_MEMBER (2 * GIB)

struct saved_file {
    /* Absolute. */
    char *path;
    /* On this machine. NULL if files are not to be saved. */
    char *work_dir;
    /* What these hide there is not saved. */
    struct file_rules rules;
    /* The session's. Once a file has been opened, only those that are as they were at the save. */
    json_t *secrets;
    /* Given to a save, and found by a resume. The record may be NULL. */
    json_t *header;
    char *record;
    /* For a save, of the file; for a resume, of the files in it. 0 is no limit. */
    uint64_t max_size;
    /* Lent, if the file is to be added to; else NULL. */
    struct autosave *autosave;
    /* To the kernel, for a step that sends or receives. It does not block. */
    int socket;
    atomic_bool is_stopped;

    /* Regular files that were saved or put back; and {"name", "reason"} for each that was not. */
    size_t file_count;
    json_t *left_out;
    /* Some of those have content: they are not just sockets, say, or what the file never had. */
    bool misses_files;
    /* The bytes that have come from the kernel in this step; and those of the whole file. */
    uint64_t received, size;
    struct preface preface;
    /* Why it is saved or resumed without an image, as a phrase. Empty while it has one. */
    char why_no_image[512];

    /* The steps' own. */
    uint64_t holes, archive_end;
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
/* The first reason stays. */
void saved_file_forgo_image(struct saved_file *file, const char *why);
/* From the kernel: SAVED_PIECE_SIZE bytes, or fewer at the end and once stopped. */
size_t saved_file_receive_piece(struct saved_file *file, char *piece);
/* To the kernel. False if it has gone, and once stopped. */
bool saved_file_send(struct saved_file *file, const char *data, size_t size);
/* Has the disk begin on what is written, so that the flush at the end has little left to do. */
void saved_file_start_flush(const struct saved_file *file);

/* writing.c, in this order. The first writes all that does not come from the kernel, and the last
 * gives the file its name. */
saved_file_step saved_file_begin, saved_file_receive_packages, saved_file_receive_variables,
    saved_file_end_archive, saved_file_commit;
/* reading.c: whether the open file begins as a saved session does, of any format. */
bool saved_file_is_one(int fd);
/* reading.c: the header, the record and the files; and then the rest, which it checks. */
saved_file_step saved_file_open, saved_file_send_packages, saved_file_send_variables;

/* reading.c: refuses an autosave whose image has been forgone. */
cellkeep_status saved_file_check_autosave(const struct saved_file *file, cellkeep_error **error);

/* image.c. It is received between the archive's end and the commit. */
saved_file_step saved_file_receive_image, saved_file_send_image;
/* Forgoes an image that is not to be opened here, and refuses one that is cut short; or, with
 * `is_thorough`, damaged anywhere. */
cellkeep_status saved_file_check_image(struct saved_file *file, bool is_thorough,
                                       cellkeep_error **error);

/* unpacking.c: puts `member`, whose path is `path` in the work directory, in place, and notes it in
 * `made`. Returns an errno if the disk fails. */
int saved_file_unpack(struct saved_file *file, const char *path, json_t *made);
/* Puts secrets back in the files that were `made`, or else removes them. */
void saved_file_fill_blanks(struct saved_file *file, const json_t *blanks, json_t *made);

/* What stands at the start of a saved file, and can be read with no library. It and the image are
 * zstd's skippable frames, so other programs see only the archive between them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define FRAME_HEAD_SIZE 8
#define KEY_ID_SIZE 8
#define FOLDER_TOKEN_SIZE 13

struct preface {
    /* Where the image lies in the file. Both are 0 if there is none. */
    uint64_t image_start, image_end;
    /* Likewise the archive. The end is 0 unless an image follows, and the start unless the file is
     * an autosave. */
    uint64_t archive_start, archive_end;
    /* What only the image has: named checkpoints, and files outside the work directory. */
    uint64_t checkpoints, scratch_files;
    unsigned char key_id[KEY_ID_SIZE];
    /* What the session's private folder was named by, or empty. */
    char folder_token[FOLDER_TOKEN_SIZE];
};

/* All zeros for a file that has none, as one of format 1. */
struct preface preface_read(int fd);
/* Leaves the file's offset after it. False, with errno, if it fails. */
bool preface_write(int fd, const struct preface *preface);

/* The head of a skippable frame with `size` bytes of content. */
void frame_head_write(unsigned char head[FRAME_HEAD_SIZE], uint32_t size);
bool frame_head_read(const unsigned char head[FRAME_HEAD_SIZE], uint32_t *size);

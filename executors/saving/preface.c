#include "executors/saving/preface.h"

#include "support/files.h"

#include <endian.h>
#include <string.h>
#include <unistd.h>

/* One of the sixteen that RFC 8878, 3.1.2, allows. A state directory's mark has another. */
#define SKIPPABLE_MAGIC 0x184D2A5B

/* Its numbers are little-endian. */
struct __attribute__((packed)) stored_preface {
    unsigned char head[FRAME_HEAD_SIZE];
    uint64_t image_start, image_end, archive_start, archive_end, checkpoints, scratch_files;
    unsigned char key_id[KEY_ID_SIZE];
    char folder_token[FOLDER_TOKEN_SIZE - 1];
};

void frame_head_write(unsigned char head[FRAME_HEAD_SIZE], uint32_t size)
{
    memcpy(head, (uint32_t[]){htole32(SKIPPABLE_MAGIC), htole32(size)}, FRAME_HEAD_SIZE);
}

bool frame_head_read(const unsigned char head[FRAME_HEAD_SIZE], uint32_t *size)
{
    uint32_t words[2];
    memcpy(words, head, sizeof words);
    *size = le32toh(words[1]);
    return le32toh(words[0]) == SKIPPABLE_MAGIC;
}

struct preface preface_read(int fd)
{
    struct stored_preface stored;
    uint32_t size;
    if (pread(fd, &stored, sizeof stored, 0) != sizeof stored ||
        !frame_head_read(stored.head, &size) || size != sizeof stored - FRAME_HEAD_SIZE)
        return (struct preface){0};
    struct preface preface = {.image_start = le64toh(stored.image_start),
                              .image_end = le64toh(stored.image_end),
                              .archive_start = le64toh(stored.archive_start),
                              .archive_end = le64toh(stored.archive_end),
                              .scratch_files = le64toh(stored.scratch_files),
                              .checkpoints = le64toh(stored.checkpoints)};
    memcpy(preface.key_id, stored.key_id, sizeof stored.key_id);
    memcpy(preface.folder_token, stored.folder_token, sizeof stored.folder_token);
    return preface;
}

bool preface_write(int fd, const struct preface *preface)
{
    struct stored_preface stored = {.image_start = htole64(preface->image_start),
                                    .image_end = htole64(preface->image_end),
                                    .archive_start = htole64(preface->archive_start),
                                    .archive_end = htole64(preface->archive_end),
                                    .scratch_files = htole64(preface->scratch_files),
                                    .checkpoints = htole64(preface->checkpoints)};
    frame_head_write(stored.head, sizeof stored - FRAME_HEAD_SIZE);
    memcpy(stored.key_id, preface->key_id, sizeof stored.key_id);
    memcpy(stored.folder_token, preface->folder_token, sizeof stored.folder_token);
    return lseek(fd, 0, SEEK_SET) == 0 && file_write_all(fd, &stored, sizeof stored);
}

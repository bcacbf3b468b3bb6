/* The image in a saved file: what the kernel sent, unread, as one of libsodium's secret streams.
 * Each message is a skippable frame, and is bound to the save's id. In an autosave, that stream is
 * the list of the image's chunks. */
#include "executors/saving/image_key.h"
#include "executors/saving/saved_file.h"
#include "support/files.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#define SECRETSTREAM(name) crypto_secretstream_xchacha20poly1305_##name
#define LARGEST_MESSAGE (SAVED_PIECE_SIZE + SECRETSTREAM(ABYTES))

typedef struct cipher {
    struct image_key key;
    SECRETSTREAM(state) state;
    /* The size that the file must not pass, and how much of a list has been written. */
    uint64_t limit;
    size_t listed;
    char plain[SAVED_PIECE_SIZE], chunk[2 * AUTOSAVE_LARGEST_CHUNK];
    unsigned char head[FRAME_HEAD_SIZE], message[LARGEST_MESSAGE];
} cipher;

static void cipher_free(cipher *self)
{
    if (self)
        sodium_memzero(self, offsetof(cipher, plain));
    free(self);
}
DEFINE_CLEANUP(cipher)

/* NULL if the file is to do without its image. */
static cipher *cipher_new(struct saved_file *file, bool may_make_key)
{
    AUTO(cipher) *self = malloc(sizeof *self);
    AUTO(cellkeep_error) *error = NULL;
    if (!self)
        fail_memory(&error);
    else if (image_key_load(&self->key, may_make_key, &error) == CELLKEEP_OK)
        return TAKE(self);
    saved_file_forgo_image(file, cellkeep_error_message(error));
    return NULL;
}

/* ---- Writing ---- */

/* Half of the room stays free, so that images cannot crowd other saves out. */
static uint64_t find_limit(const struct saved_file *file)
{
    struct statvfs disk;
    uint64_t limit = fstatvfs(file->draft.fd, &disk) == 0 && disk.f_blocks
                         ? file->archive_end + disk.f_bavail * disk.f_frsize / 2
                         : UINT64_MAX;
    return file->max_size && file->max_size / 2 < limit ? file->max_size / 2 : limit;
}

/* Call after each write. False if the image has been forgone. */
static bool check_write(struct saved_file *file, const cipher *self, bool has_worked)
{
    AUTO_FREE char *failure =
        has_worked ? NULL : text_format("its image could not be written (%s)", strerror(errno));
    file->preface.image_end = (uint64_t)lseek(file->draft.fd, 0, SEEK_CUR);
    if (!has_worked)
        saved_file_forgo_image(file, failure ? failure : "memory ran out");
    else if (file->preface.image_end > self->limit)
        saved_file_forgo_image(file, "its image would take over half of the room that is left");
    else
        saved_file_start_flush(file);
    return !*file->why_no_image;
}

static bool write_frame(struct saved_file *file, cipher *self, size_t size)
{
    frame_head_write(self->head, (uint32_t)size);
    return check_write(file, self,
                       file_write_all(file->draft.fd, self->head, FRAME_HEAD_SIZE) &&
                           file_write_all(file->draft.fd, self->message, size));
}

static bool add_to_autosave(struct saved_file *file, cipher *self)
{
    for (size_t size = 1; size;) {
        size = saved_file_receive_piece(file, self->plain);
        if (file->is_stopped ||
            !check_write(file, self, autosave_add(file->autosave, &self->key, self->plain, size)))
            return false;
    }
    return true;
}

static size_t next_piece(struct saved_file *file, cipher *self)
{
    if (!file->autosave)
        return saved_file_receive_piece(file, self->plain);
    const struct buffer *list = autosave_list(file->autosave);
    size_t left = list->size - self->listed,
           size = left < SAVED_PIECE_SIZE ? left : SAVED_PIECE_SIZE;
    memcpy(self->plain, buffer_text(list) + self->listed, size);
    self->listed += size;
    return size;
}

static void encrypt_all(struct saved_file *file, cipher *self)
{
    const char *id = saved_file_id(file);
    file->preface.image_start = (uint64_t)lseek(file->draft.fd, 0, SEEK_CUR);
    crypto_secretstream_xchacha20poly1305_init_push(&self->state, self->message, self->key.secret);
    bool goes_on = write_frame(file, self, SECRETSTREAM(HEADERBYTES));
    while (goes_on && !file->is_stopped) {
        size_t size = next_piece(file, self);
        bool is_last = size < SAVED_PIECE_SIZE;
        crypto_secretstream_xchacha20poly1305_push(
            &self->state, self->message, NULL, (unsigned char *)self->plain, size,
            (const unsigned char *)id, strlen(id),
            is_last ? SECRETSTREAM(TAG_FINAL) : SECRETSTREAM(TAG_MESSAGE));
        goes_on = write_frame(file, self, size + SECRETSTREAM(ABYTES)) && !is_last;
    }
}

cellkeep_status saved_file_receive_image(struct saved_file *file, cellkeep_error **error)
{
    (void)error;
    AUTO(cipher) *self = cipher_new(file, true);
    if (!self)
        return CELLKEEP_OK;
    self->limit = find_limit(file);
    self->listed = 0;
    memcpy(file->preface.key_id, self->key.id, KEY_ID_SIZE);
    file->preface.archive_end = file->archive_end;
    if (!file->autosave || add_to_autosave(file, self))
        encrypt_all(file, self);
    return file->is_stopped ? CELLKEEP_CANCELLED : CELLKEEP_OK;
}

/* ---- Reading ---- */

static cellkeep_status refuse(const struct saved_file *file, cellkeep_error **error)
{
    if (errno)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot resume %s", file->path);
    return fail(error, CELLKEEP_INVALID,
                "cannot resume %s: it is cut short or damaged in its image%s", file->path,
                file->preface.archive_start ? "" : "; --portable resumes the rest");
}

/* Returns the size of the message at `offset`, which it moves on. With 0, errno is 0 unless the
 * disk has failed. */
static size_t read_frame(const struct saved_file *file, cipher *self, off_t *offset)
{
    uint32_t size;
    errno = 0;
    if (pread(file->fd, self->head, FRAME_HEAD_SIZE, *offset) != FRAME_HEAD_SIZE ||
        !frame_head_read(self->head, &size) || size > LARGEST_MESSAGE ||
        pread(file->fd, self->message, size, *offset + FRAME_HEAD_SIZE) != (ssize_t)size)
        return 0;
    *offset += FRAME_HEAD_SIZE + size;
    return size;
}

/* With no socket, the image is only checked. The kernel will say why if it takes no more. */
static bool pass_on(struct saved_file *file, const char *data, size_t size)
{
    return !file->is_stopped && (file->socket < 0 || saved_file_send(file, data, size));
}

static cellkeep_status pass_on_chunks(struct saved_file *file, cipher *self, size_t list_size,
                                      bool *goes_on, cellkeep_error **error)
{
    for (size_t at = 0; *goes_on && at + AUTOSAVE_ENTRY_SIZE <= list_size;
         at += AUTOSAVE_ENTRY_SIZE) {
        size_t size = autosave_read_chunk(file->fd, &self->key, self->plain + at, self->chunk);
        if (!size)
            return refuse(file, error);
        *goes_on = pass_on(file, self->chunk, size);
    }
    return CELLKEEP_OK;
}

/* Nothing is passed on before it has been authenticated. */
static cellkeep_status decrypt(struct saved_file *file, cipher *self, cellkeep_error **error)
{
    const char *id = saved_file_id(file);
    off_t offset = (off_t)file->preface.image_start;
    if (read_frame(file, self, &offset) != SECRETSTREAM(HEADERBYTES))
        return refuse(file, error);
    crypto_secretstream_xchacha20poly1305_init_pull(&self->state, self->message, self->key.secret);
    bool goes_on = true;
    for (unsigned char tag = 0; goes_on && tag != SECRETSTREAM(TAG_FINAL);) {
        unsigned long long piece;
        size_t size = read_frame(file, self, &offset);
        if (crypto_secretstream_xchacha20poly1305_pull(&self->state, (unsigned char *)self->plain,
                                                       &piece, &tag, self->message, size,
                                                       (const unsigned char *)id, strlen(id)) < 0)
            return refuse(file, error);
        if (file->preface.archive_start)
            TRY(pass_on_chunks(file, self, piece, &goes_on, error));
        else
            goes_on = pass_on(file, self->plain, piece);
    }
    return file->is_stopped ? CELLKEEP_CANCELLED : CELLKEEP_OK;
}

cellkeep_status saved_file_check_image(struct saved_file *file, bool is_thorough,
                                       cellkeep_error **error)
{
    const struct preface *preface = &file->preface;
    if (!preface->image_start)
        saved_file_forgo_image(file, "the file has no image");
    /* Else whoever resumes it would get a secret that they were not given. */
    if (json_object_size(file->secrets) <
        json_object_size(json_object_get(file->header, "secrets")))
        saved_file_forgo_image(file, "a secret that it was given is missing or differs now");
    AUTO(cipher) *self = *file->why_no_image ? NULL : cipher_new(file, false);
    if (self && memcmp(self->key.id, preface->key_id, KEY_ID_SIZE) != 0)
        saved_file_forgo_image(file, "its image is under another key, as another user's is");
    if (!self || *file->why_no_image)
        return CELLKEEP_OK;
    struct stat status;
    errno = 0;
    if (fstat(file->fd, &status) < 0 || preface->image_start > preface->image_end ||
        preface->image_end > (uint64_t)status.st_size)
        return refuse(file, error);
    return is_thorough ? decrypt(file, self, error) : CELLKEEP_OK;
}

cellkeep_status saved_file_send_image(struct saved_file *file, cellkeep_error **error)
{
    AUTO(cipher) *self = cipher_new(file, false);
    return self ? decrypt(file, self, error) : CELLKEEP_OK;
}

/* The image in a saved file: what the kernel sent, unread, as one of libsodium's secret streams.
 * Each message is a skippable frame, and is bound to the save's id. */
#include "executors/saving/image_key.h"
#include "executors/saving/saved_file.h"
#include "support/files.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define SECRETSTREAM(name) crypto_secretstream_xchacha20poly1305_##name
#define LARGEST_MESSAGE (SAVED_PIECE_SIZE + SECRETSTREAM(ABYTES))

typedef struct cipher {
    struct image_key key;
    SECRETSTREAM(state) state;
    char plain[SAVED_PIECE_SIZE];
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

/* Half of the limit stays free, so that images cannot crowd other saves out of a quota. */
static bool write_frame(struct saved_file *file, cipher *self, size_t size)
{
    file->preface.image_end += FRAME_HEAD_SIZE + size;
    if (file->max_size && file->preface.image_end > file->max_size / 2) {
        saved_file_forgo_image(file, "its image would take over half of the room that is left");
        return false;
    }
    frame_head_write(self->head, (uint32_t)size);
    if (file_write_all(file->draft.fd, self->head, FRAME_HEAD_SIZE) &&
        file_write_all(file->draft.fd, self->message, size)) {
        saved_file_start_flush(file);
        return true;
    }
    AUTO_FREE char *why = text_format("its image could not be written (%s)", strerror(errno));
    saved_file_forgo_image(file, why ? why : "memory ran out");
    return false;
}

cellkeep_status saved_file_receive_image(struct saved_file *file, cellkeep_error **error)
{
    (void)error;
    AUTO(cipher) *self = cipher_new(file, true);
    if (!self)
        return CELLKEEP_OK;
    const char *id = saved_file_id(file);
    memcpy(file->preface.key_id, self->key.id, KEY_ID_SIZE);
    file->preface.image_start = file->preface.image_end = file->archive_end;
    SECRETSTREAM(init_push)(&self->state, self->message, self->key.secret);
    for (size_t size = SECRETSTREAM(HEADERBYTES), piece = SAVED_PIECE_SIZE;
         write_frame(file, self, size) && piece == SAVED_PIECE_SIZE;
         size = piece + SECRETSTREAM(ABYTES)) {
        piece = saved_file_receive_piece(file, self->plain);
        if (file->is_stopped)
            return CELLKEEP_CANCELLED;
        SECRETSTREAM(push)
        (&self->state, self->message, NULL, (unsigned char *)self->plain, piece,
         (const unsigned char *)id, strlen(id),
         piece < SAVED_PIECE_SIZE ? SECRETSTREAM(TAG_FINAL) : SECRETSTREAM(TAG_MESSAGE));
    }
    return CELLKEEP_OK;
}

/* ---- Reading ---- */

static cellkeep_status refuse(const struct saved_file *file, cellkeep_error **error)
{
    if (errno)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot resume %s", file->path);
    return fail(error, CELLKEEP_INVALID,
                "cannot resume %s: it is cut short or damaged in its image; --portable resumes the "
                "rest",
                file->path);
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

/* Nothing is sent before it has been authenticated. With no socket, it only checks. */
static cellkeep_status decrypt(struct saved_file *file, cipher *self, cellkeep_error **error)
{
    const char *id = saved_file_id(file);
    off_t offset = (off_t)file->preface.image_start;
    if (read_frame(file, self, &offset) != SECRETSTREAM(HEADERBYTES))
        return refuse(file, error);
    SECRETSTREAM(init_pull)(&self->state, self->message, self->key.secret);
    for (unsigned char tag = 0; tag != SECRETSTREAM(TAG_FINAL);) {
        unsigned long long piece;
        size_t size = read_frame(file, self, &offset);
        if (SECRETSTREAM(pull)(&self->state, (unsigned char *)self->plain, &piece, &tag,
                               self->message, size, (const unsigned char *)id, strlen(id)) < 0)
            return refuse(file, error);
        if (file->is_stopped)
            return CELLKEEP_CANCELLED;
        /* The kernel will say why it has taken no more. */
        if (file->socket >= 0 && !saved_file_send(file, self->plain, piece))
            break;
    }
    return CELLKEEP_OK;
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

#include "executors/saving/autosave.h"

#include "filetree/draft.h"
#include "support/files.h"
#include "support/json.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define SMALLEST_CHUNK (8 * KIB)
/* A chunk ends where these bits of a rolling hash are clear, so that bytes which have only moved
 * give the same chunks. That is about 16 KiB on. */
#define ENDING_BITS (~UINT64_C(0) << 50)
#define DIGEST_SIZE 20
#define TAG_SIZE crypto_aead_xchacha20poly1305_ietf_ABYTES
#define LEAST_WORTH_CLEARING (64 * MIB)

/* Its numbers are little-endian. */
struct entry {
    uint64_t offset;
    uint32_t size;
    /* Keyed, of the plain bytes. It is also their nonce. */
    unsigned char digest[DIGEST_SIZE];
};
_Static_assert(sizeof(struct entry) == AUTOSAVE_ENTRY_SIZE, "entries have no padding");

struct autosave {
    /* -1 while there is no file. Until its first commit, that is the draft. */
    int fd;
    struct draft draft;
    /* The offset of each chunk in it, by its digest. */
    json_t *offsets;
    /* The file's size at the last commit, and how many of its bytes are still of use. */
    uint64_t committed, useful;
    uint64_t noise[256];

    /* Of the update under way. */
    struct buffer list;
    uint64_t listed, hash;
    size_t chunk_size;
    unsigned char chunk[AUTOSAVE_LARGEST_CHUNK + TAG_SIZE];
};

struct autosave *autosave_new(void)
{
    struct autosave *autosave = sodium_init() < 0 ? NULL : calloc(1, sizeof *autosave);
    if (!autosave)
        return NULL;
    autosave->fd = -1;
    autosave->draft = DRAFT_NONE;
    randombytes_buf(autosave->noise, sizeof autosave->noise);
    return autosave;
}

static void let_go_of_file(struct autosave *autosave)
{
    draft_abandon(&autosave->draft);
    close_descriptor(&autosave->fd);
    json_decref(TAKE(autosave->offsets));
    autosave->committed = autosave->useful = 0;
}

void autosave_free(struct autosave *autosave)
{
    if (!autosave)
        return;
    let_go_of_file(autosave);
    buffer_free(&autosave->list);
    free(autosave);
}

void autosave_give_up(struct autosave *autosave)
{
    if (autosave->committed)
        (void)!ftruncate(autosave->fd, (off_t)autosave->committed);
    let_go_of_file(autosave);
}

static bool can_go_on(const struct autosave *autosave, const char *path)
{
    struct stat own, named;
    if (fstat(autosave->fd, &own) < 0 ||
        (uint64_t)own.st_size > 2 * autosave->useful + LEAST_WORTH_CLEARING)
        return false;
    return !autosave->committed ||
           (stat(path, &named) == 0 && named.st_dev == own.st_dev && named.st_ino == own.st_ino);
}

static bool begin_file(struct autosave *autosave, const char *path)
{
    let_go_of_file(autosave);
    AUTO_FREE char *folder = path_folder(path);
    if (!folder || !(autosave->offsets = json_object()))
        return false;
    draft_open(&autosave->draft, folder, basename(path), 0600 | DRAFT_FLUSHED);
    errno = autosave->draft.failure;
    return !errno && preface_write(autosave->draft.fd, &(struct preface){0}) &&
           (autosave->fd = fcntl(autosave->draft.fd, F_DUPFD_CLOEXEC, 0)) >= 0;
}

int autosave_begin(struct autosave *autosave, const char *path)
{
    buffer_free(&autosave->list);
    autosave->list = (struct buffer)BUFFER(GIB);
    autosave->listed = autosave->chunk_size = 0;
    if (!(can_go_on(autosave, path) || begin_file(autosave, path)) ||
        lseek(autosave->fd, 0, SEEK_END) < 0)
        return -1;
    return fcntl(autosave->fd, F_DUPFD_CLOEXEC, 0);
}

/* Returns its offset, or 0. */
static uint64_t write_chunk(struct autosave *autosave, const struct image_key *key,
                            const struct entry *entry, const char *name)
{
    unsigned char nonce[crypto_aead_xchacha20poly1305_ietf_NPUBBYTES] = {0};
    memcpy(nonce, entry->digest, DIGEST_SIZE);
    size_t size = autosave->chunk_size;
    crypto_aead_xchacha20poly1305_ietf_encrypt(autosave->chunk, NULL, autosave->chunk, size, NULL,
                                               0, NULL, nonce, key->for_chunks);
    off_t offset = lseek(autosave->fd, 0, SEEK_CUR);
    if (offset < 0 || !file_write_all(autosave->fd, autosave->chunk, size + TAG_SIZE))
        return 0;
    json_object_set_new(autosave->offsets, name, json_integer(offset));
    autosave->useful += autosave->committed ? 0 : size;
    return (uint64_t)offset;
}

static bool end_chunk(struct autosave *autosave, const struct image_key *key)
{
    struct entry entry = {.size = htole32((uint32_t)autosave->chunk_size)};
    char name[2 * DIGEST_SIZE + 1];
    crypto_generichash(entry.digest, DIGEST_SIZE, autosave->chunk, autosave->chunk_size,
                       key->for_digests, sizeof key->for_digests);
    sodium_bin2hex(name, sizeof name, entry.digest, DIGEST_SIZE);
    uint64_t offset = (uint64_t)json_integer_value(json_object_get(autosave->offsets, name));
    if (!offset && !(offset = write_chunk(autosave, key, &entry, name)))
        return false;
    entry.offset = htole64(offset);
    autosave->listed += autosave->chunk_size;
    autosave->chunk_size = 0;
    errno = ENOMEM;
    return buffer_append(&autosave->list, &entry, sizeof entry);
}

/* Takes bytes up to the chunk's end. Returns how many, and says whether that has come. */
static size_t extend_chunk(struct autosave *autosave, const unsigned char *data, size_t size,
                           bool *has_ended)
{
    size_t have = autosave->chunk_size, room = AUTOSAVE_LARGEST_CHUNK - have;
    size_t most = size < room ? size : room;
    /* The hash covers only its last 64 bytes, so the start of a chunk need not be looked at. */
    size_t count = have + 64 < SMALLEST_CHUNK ? SMALLEST_CHUNK - 64 - have : 0;
    uint64_t hash = autosave->hash;
    bool is_found = false;
    for (; count < most && !is_found; count++) {
        hash = (hash << 1) + autosave->noise[data[count]];
        is_found = !(hash & ENDING_BITS) && have + count >= SMALLEST_CHUNK;
    }
    count = count < most ? count : most;
    memcpy(autosave->chunk + have, data, count);
    autosave->hash = hash;
    autosave->chunk_size += count;
    *has_ended = is_found || count == room;
    return count;
}

bool autosave_add(struct autosave *autosave, const struct image_key *key, const char *data,
                  size_t size)
{
    if (!size)
        return !autosave->chunk_size || end_chunk(autosave, key);
    for (size_t at = 0; at < size;) {
        bool has_ended;
        at += extend_chunk(autosave, (const unsigned char *)data + at, size - at, &has_ended);
        if (has_ended && !end_chunk(autosave, key))
            return false;
    }
    return true;
}

const struct buffer *autosave_list(const struct autosave *autosave)
{
    return &autosave->list;
}

bool autosave_commit(struct autosave *autosave, const struct preface *preface)
{
    if (!file_flush(autosave->fd) || !preface_write(autosave->fd, preface))
        return false;
    /* From here on the preface may point to it, so it must not be cut off. */
    bool is_first = !autosave->committed;
    autosave->committed = preface->image_end;
    autosave->useful = autosave->listed + preface->archive_end - preface->archive_start;
    if (!is_first)
        return file_flush(autosave->fd);
    errno = draft_finish(&autosave->draft);
    return !errno;
}

size_t autosave_read_chunk(int fd, const struct image_key *key, const char *stored, char *room)
{
    struct entry entry;
    memcpy(&entry, stored, sizeof entry);
    unsigned char nonce[crypto_aead_xchacha20poly1305_ietf_NPUBBYTES] = {0};
    memcpy(nonce, entry.digest, DIGEST_SIZE);
    size_t size = le32toh(entry.size);
    unsigned char *bytes = (unsigned char *)room;
    errno = 0;
    bool is_whole =
        size <= AUTOSAVE_LARGEST_CHUNK &&
        pread(fd, bytes, size + TAG_SIZE, (off_t)le64toh(entry.offset)) ==
            (ssize_t)(size + TAG_SIZE) &&
        crypto_aead_xchacha20poly1305_ietf_decrypt(bytes, NULL, NULL, bytes, size + TAG_SIZE, NULL,
                                                   0, nonce, key->for_chunks) == 0;
    return is_whole ? size : 0;
}

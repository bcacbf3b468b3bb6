/* libarchive's own zstd filter writes no checksum, so libzstd is called directly. */
#include "executors/saving/container.h"

#include "support/clock.h"
#include "support/files.h"
#include "support/library.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <pthread.h>
#include <zstd.h>

#define CHUNK_SIZE (256 * KIB)
/* The start of a file is compressed. The bulk gets a level that is about as fast as a copy. */
#define WELL_COMPRESSED_SIZE (16 * MIB)
#define FIRST_LEVEL 1
#define BULK_LEVEL (-10000)

// clang-format off
#define TAR_FUNCTIONS(X) \
    X(write_new) X(write_set_format_gnutar) X(write_set_bytes_per_block) X(write_open) \
    X(write_header) X(write_data) X(write_close) X(write_free) \
    X(read_new) X(read_support_format_tar) X(read_open) X(read_next_header) X(read_data_block) \
    X(read_free) X(entry_new) X(entry_free) X(entry_set_pathname) X(entry_set_symlink) \
    X(entry_set_mode) X(entry_set_size) X(entry_set_mtime) X(entry_pathname) X(entry_symlink) \
    X(entry_mode) X(entry_size) X(entry_mtime) X(entry_hardlink) X(entry_sparse_count)
#define ZSTD_FUNCTIONS(X) \
    X(createCCtx) X(freeCCtx) X(CCtx_setParameter) X(compressStream2) \
    X(createDCtx) X(freeDCtx) X(decompressStream) X(isError)
// clang-format on

static struct {
#define DECLARE_TAR(name) __typeof__(archive_##name) *(name);
    TAR_FUNCTIONS(DECLARE_TAR)
} tar;
static struct {
#define DECLARE_ZSTD(name) __typeof__(ZSTD_##name) *(name);
    ZSTD_FUNCTIONS(DECLARE_ZSTD)
} zstd;
static bool loaded;

static void load(void)
{
#define NAME_TAR(name) "archive_" #name,
#define NAME_ZSTD(name) "ZSTD_" #name,
    static const char *const tar_names[] = {TAR_FUNCTIONS(NAME_TAR) NULL};
    static const char *const zstd_names[] = {ZSTD_FUNCTIONS(NAME_ZSTD) NULL};
    loaded = library_load("libarchive.so.13", tar_names, &tar) &&
             library_load("libzstd.so.1", zstd_names, &zstd);
}

cellkeep_status container_load_libraries(cellkeep_error **error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!loaded)
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "saved sessions need libarchive.so.13 and libzstd.so.1; install them "
                    "(apt install libarchive13 libzstd1)");
    return CELLKEEP_OK;
}

/* ---- Writing ---- */

struct packer {
    int fd;
    struct archive *archive;
    ZSTD_CCtx *compressor;
    uint64_t taken, written, max_size;
    /* The errno of the first write that failed. */
    int failure;
    char out[ZSTD_COMPRESSBOUND(PACKER_PIECE_SIZE)];
};

static bool compress(struct packer *packer, const void *data, size_t size, ZSTD_EndDirective step)
{
    ZSTD_inBuffer in = {data, size, 0};
    for (bool has_more = true; has_more && !packer->failure;) {
        ZSTD_outBuffer out = {packer->out, sizeof packer->out, 0};
        size_t held = zstd.compressStream2(packer->compressor, &out, &in, step);
        packer->written += out.pos;
        if (zstd.isError(held))
            packer->failure = ENOMEM;
        else if (packer->max_size && packer->written > packer->max_size)
            packer->failure = EFBIG;
        else if (!file_write_all(packer->fd, out.dst, out.pos))
            packer->failure = errno;
        has_more = step == ZSTD_e_end ? held > 0 : in.pos < in.size;
    }
    return !packer->failure;
}

static la_ssize_t take_bytes(struct archive *archive, void *data, const void *bytes, size_t size)
{
    (void)archive;
    struct packer *packer = data;
    bool was_early = packer->taken < WELL_COMPRESSED_SIZE;
    packer->taken += size;
    bool ends_frame = was_early && packer->taken >= WELL_COMPRESSED_SIZE;
    /* zstd makes no copy of what it gets as a whole frame. */
    bool is_own_frame = !was_early && size == PACKER_PIECE_SIZE;
    if ((is_own_frame && !compress(packer, "", 0, ZSTD_e_end)) ||
        !compress(packer, bytes, size, ends_frame || is_own_frame ? ZSTD_e_end : ZSTD_e_continue))
        return -1;
    if (ends_frame)
        zstd.CCtx_setParameter(packer->compressor, ZSTD_c_compressionLevel, BULK_LEVEL);
    return (la_ssize_t)size;
}

struct packer *packer_new(int fd, uint64_t max_size)
{
    struct packer *packer = calloc(1, sizeof *packer);
    if (!packer)
        return NULL;
    packer->fd = fd;
    packer->max_size = max_size;
    if (!(packer->compressor = zstd.createCCtx()) || !(packer->archive = tar.write_new()) ||
        tar.write_set_format_gnutar(packer->archive) != ARCHIVE_OK ||
        tar.write_set_bytes_per_block(packer->archive, 0) != ARCHIVE_OK ||
        tar.write_open(packer->archive, packer, NULL, take_bytes, NULL) != ARCHIVE_OK) {
        packer_free(packer);
        errno = ENOMEM;
        return NULL;
    }
    zstd.CCtx_setParameter(packer->compressor, ZSTD_c_checksumFlag, 1);
    zstd.CCtx_setParameter(packer->compressor, ZSTD_c_compressionLevel, FIRST_LEVEL);
    return packer;
}

void packer_free(struct packer *packer)
{
    if (!packer)
        return;
    /* Closing would else pad a member that was given up to its whole size. */
    packer->failure = ECANCELED;
    tar.write_free(packer->archive);
    zstd.freeCCtx(packer->compressor);
    free(packer);
}

static bool succeeds(const struct packer *packer, bool has_worked)
{
    errno = packer->failure ? packer->failure : ENOMEM;
    return has_worked && !packer->failure;
}

bool packer_begin_member(struct packer *packer, const struct file_entry *member)
{
    static const mode_t types[] = {
        [ENTRY_FOLDER] = AE_IFDIR, [ENTRY_FILE] = AE_IFREG, [ENTRY_LINK] = AE_IFLNK};
    struct archive_entry *entry = tar.entry_new();
    if (!entry)
        return succeeds(packer, false);
    tar.entry_set_pathname(entry, member->path);
    tar.entry_set_mode(entry, types[member->kind] | (member->mode & 0777));
    tar.entry_set_mtime(entry, member->modified / SECOND, 0);
    tar.entry_set_size(entry, member->kind == ENTRY_FILE ? (la_int64_t)member->size : 0);
    if (member->kind == ENTRY_LINK)
        tar.entry_set_symlink(entry, member->target);
    int status = tar.write_header(packer->archive, entry);
    tar.entry_free(entry);
    return succeeds(packer, status == ARCHIVE_OK);
}

bool packer_write(struct packer *packer, const void *data, size_t size)
{
    return succeeds(packer, !size || tar.write_data(packer->archive, data, size) >= 0);
}

bool packer_add(struct packer *packer, const char *name, const void *data, size_t size)
{
    struct file_entry member = {.kind = ENTRY_FILE, .mode = 0600, .size = size, .path = name};
    return packer_begin_member(packer, &member) && packer_write(packer, data, size);
}

bool packer_end_frame(struct packer *packer)
{
    return succeeds(packer, compress(packer, "", 0, ZSTD_e_end));
}

bool packer_finish(struct packer *packer)
{
    return succeeds(packer, tar.write_close(packer->archive) == ARCHIVE_OK &&
                                compress(packer, "", 0, ZSTD_e_end));
}

/* ---- Reading ---- */

struct unpacker {
    int fd;
    uint64_t offset, end;
    struct archive *archive;
    ZSTD_DCtx *decompressor;
    ZSTD_inBuffer in;
    bool is_inside_frame;
    const char *problem;
    char read[CHUNK_SIZE], out[CHUNK_SIZE];
};

/* Fills some of `out`. Returns how much: 0 at the end, and after a problem. */
static size_t decompress(struct unpacker *unpacker)
{
    ZSTD_outBuffer out = {unpacker->out, sizeof unpacker->out, 0};
    ZSTD_inBuffer *in = &unpacker->in;
    while (!out.pos && !unpacker->problem) {
        if (in->pos == in->size) {
            uint64_t left = unpacker->end - unpacker->offset;
            ssize_t size = pread(unpacker->fd, unpacker->read,
                                 left < CHUNK_SIZE ? left : CHUNK_SIZE, (off_t)unpacker->offset);
            if (size < 0)
                unpacker->problem = UNPACKER_CANNOT_READ;
            if (size < 0 || (!size && !unpacker->is_inside_frame))
                break;
            unpacker->offset += (uint64_t)size;
            *in = (ZSTD_inBuffer){unpacker->read, (size_t)size, 0};
        }
        size_t wanted = zstd.decompressStream(unpacker->decompressor, &out, in);
        unpacker->is_inside_frame = wanted > 0;
        if (zstd.isError(wanted))
            unpacker->problem = "it is damaged, or is no saved session";
        else if (wanted && !in->size && !out.pos)
            unpacker->problem = "it is cut short";
    }
    return unpacker->problem ? 0 : out.pos;
}

static la_ssize_t give_bytes(struct archive *archive, void *data, const void **bytes)
{
    (void)archive;
    struct unpacker *unpacker = data;
    size_t size = decompress(unpacker);
    *bytes = unpacker->out;
    return unpacker->problem ? -1 : (la_ssize_t)size;
}

static bool is_fine(struct unpacker *unpacker, int status)
{
    if (status != ARCHIVE_OK && status != ARCHIVE_EOF && !unpacker->problem)
        unpacker->problem = "it is cut short or damaged, or is no saved session";
    return status == ARCHIVE_OK && !unpacker->problem;
}

struct unpacker *unpacker_new(int fd, uint64_t start, uint64_t end)
{
    struct unpacker *unpacker = calloc(1, sizeof *unpacker);
    if (!unpacker)
        return NULL;
    unpacker->fd = fd;
    unpacker->offset = start;
    unpacker->end = end ? end : UINT64_MAX;
    if (!(unpacker->decompressor = zstd.createDCtx()) || !(unpacker->archive = tar.read_new())) {
        unpacker_free(unpacker);
        return NULL;
    }
    tar.read_support_format_tar(unpacker->archive);
    is_fine(unpacker, tar.read_open(unpacker->archive, unpacker, NULL, give_bytes, NULL));
    return unpacker;
}

void unpacker_free(struct unpacker *unpacker)
{
    if (!unpacker)
        return;
    tar.read_free(unpacker->archive);
    zstd.freeDCtx(unpacker->decompressor);
    free(unpacker);
}

bool unpacker_next(struct unpacker *unpacker, struct file_entry *member)
{
    struct archive_entry *entry;
    if (unpacker->problem || !is_fine(unpacker, tar.read_next_header(unpacker->archive, &entry)))
        return false;
    mode_t mode = tar.entry_mode(entry), type = mode & AE_IFMT;
    int64_t seconds = tar.entry_mtime(entry), most = INT64_MAX / SECOND;
    *member = (struct file_entry){
        .kind = type == AE_IFDIR   ? ENTRY_FOLDER
                : type == AE_IFLNK ? ENTRY_LINK
                                   : ENTRY_FILE,
        .mode = mode & 0777,
        .size = (uint64_t)tar.entry_size(entry),
        .modified = seconds > -most && seconds < most ? seconds * SECOND : 0,
        .path = tar.entry_pathname(entry),
        .target = type == AE_IFLNK ? tar.entry_symlink(entry) : "",
    };
    bool is_usual = member->path && member->target && !tar.entry_hardlink(entry) &&
                    !tar.entry_sparse_count(entry) &&
                    (member->kind != ENTRY_FILE || type == AE_IFREG);
    return is_fine(unpacker, is_usual ? ARCHIVE_OK : ARCHIVE_FATAL);
}

bool unpacker_read(struct unpacker *unpacker, const char **data, size_t *size)
{
    la_int64_t offset;
    return !unpacker->problem &&
           is_fine(unpacker,
                   tar.read_data_block(unpacker->archive, (const void **)data, size, &offset));
}

bool unpacker_verify(struct unpacker *unpacker)
{
    while (decompress(unpacker))
        continue;
    return !unpacker->problem;
}

const char *unpacker_problem(const struct unpacker *unpacker)
{
    return unpacker->problem;
}

#include "executors/places/container/docker/archive.h"

#include "support/library.h"
#include "support/text.h"

#include <archive.h>
#include <archive_entry.h>
#include <pthread.h>

// clang-format off
#define FUNCTIONS(X) \
    X(write_new) X(write_set_format_gnutar) X(write_set_bytes_in_last_block) X(write_open) X(write_header) \
    X(write_data) X(write_close) X(write_free) X(entry_new) \
    X(entry_set_pathname) X(entry_set_mode) X(entry_set_uid) X(entry_set_size) \
    X(entry_free)
// clang-format on

static struct {
#define DECLARE(name) __typeof__(archive_##name) *(name);
    FUNCTIONS(DECLARE)
} library;
static bool loaded;

static void load(void)
{
#define NAME(name) "archive_" #name,
    static const char *const names[] = {FUNCTIONS(NAME) NULL};
    loaded = library_load("libarchive.so.13", names, &library);
}

static la_ssize_t take_bytes(struct archive *writer, void *archive, const void *data, size_t size)
{
    (void)writer;
    return buffer_append(archive, data, size) ? (la_ssize_t)size : -1;
}

static bool add(struct archive *writer, const struct archive_member *member)
{
    struct archive_entry *entry = library.entry_new();
    if (!entry)
        return false;
    library.entry_set_pathname(entry, member->name);
    library.entry_set_mode(entry,
                           member->mode | (text_ends(member->name, "/") ? AE_IFDIR : AE_IFREG));
    library.entry_set_uid(entry, member->owner);
    library.entry_set_size(entry, (la_int64_t)member->size);
    bool is_added = library.write_header(writer, entry) == ARCHIVE_OK &&
                    (!member->size || library.write_data(writer, member->data, member->size) >= 0);
    library.entry_free(entry);
    return is_added;
}

cellkeep_status archive_make(struct buffer *archive, const struct archive_member *members,
                             size_t count, cellkeep_error **error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!loaded)
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "containers need libarchive.so.13; install it (apt install libarchive13)");
    struct archive *writer = library.write_new();
    /* Podman stops reading at the archive's end, and fails if padding is still being written. */
    bool is_whole = writer && library.write_set_format_gnutar(writer) == ARCHIVE_OK &&
                    library.write_set_bytes_in_last_block(writer, 1) == ARCHIVE_OK &&
                    library.write_open(writer, archive, NULL, take_bytes, NULL) == ARCHIVE_OK;
    for (size_t i = 0; i < count; i++)
        is_whole = is_whole && add(writer, &members[i]);
    is_whole = is_whole && library.write_close(writer) == ARCHIVE_OK;
    library.write_free(writer);
    return is_whole ? CELLKEEP_OK : fail_memory(error);
}

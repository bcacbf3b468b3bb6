#include "filetree/entry.h"

#include "stream/packet.h"
#include "support/clock.h"
#include "support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#define FIXED_SIZE (9 * NUMBER_SIZE)
/* Linux's clock for files ticks at least this often. */
#define LONGEST_TICK_MS 12

static uint64_t version_for(enum entry_kind kind, uint64_t hash)
{
    return kind == ENTRY_GONE ? VERSION_GONE : kind == ENTRY_FOLDER ? VERSION_FOLDER : hash | 2;
}

/* Times before 1678 or after 2262 wrap around. */
static int64_t nanoseconds(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec);
}

struct file_entry entry_of_failure(const char *path, int failure)
{
    enum entry_kind kind = failure == ENOENT || failure == ENOTDIR ? ENTRY_GONE : ENTRY_FAILED;
    return (struct file_entry){.kind = kind,
                               .failure = failure,
                               .version = version_for(kind, (uint64_t)failure << 2),
                               .path = path,
                               .target = ""};
}

static struct file_entry describe(const struct stat *status)
{
    struct file_entry entry = {
        .kind = S_ISREG(status->st_mode)   ? ENTRY_FILE
                : S_ISDIR(status->st_mode) ? ENTRY_FOLDER
                : S_ISLNK(status->st_mode) ? ENTRY_LINK
                                           : ENTRY_OTHER,
        .mode = status->st_mode & 0777,
        .size = S_ISREG(status->st_mode) ? (uint64_t)status->st_size : 0,
        .modified = nanoseconds(status->st_mtim),
        .path = "",
        .target = "",
    };
    const uint64_t facts[] = {status->st_mode, status->st_ino, entry.size, (uint64_t)entry.modified,
                              (uint64_t)nanoseconds(status->st_ctim)};
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT(facts); i++) {
        hash = (hash ^ facts[i]) * UINT64_C(0x9E3779B97F4A7C15);
        hash ^= hash >> 32;
    }
    entry.version = version_for(entry.kind, hash);
    return entry;
}

struct file_entry entry_look(int folder, const char *name, char *target)
{
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0)
        return entry_of_failure("", errno);
    struct file_entry entry = describe(&status);
    if (entry.kind == ENTRY_LINK && target) {
        ssize_t size = readlinkat(folder, name, target, PATH_MAX - 1);
        if (size < 0)
            return entry_of_failure("", errno);
        target[size] = '\0';
        entry.target = target;
    }
    return entry;
}

/* A second write in the same tick of the clock would leave the file's times as they are. */
static void await_next_tick(struct timespec changed)
{
    for (int waited = 0; waited < LONGEST_TICK_MS; waited++) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME_COARSE, &now);
        if (nanoseconds(changed) < nanoseconds(now) ||
            nanoseconds(changed) > nanoseconds(now) + LONGEST_TICK_MS * MILLISECOND)
            return;
        usleep(1000);
    }
}

bool entry_of_open_file(int fd, struct file_entry *entry)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0) {
        *entry = entry_of_failure("", errno);
        return false;
    }
    if (!S_ISREG(status.st_mode)) {
        *entry = entry_of_failure("", S_ISDIR(status.st_mode) ? EISDIR : ENXIO);
        return false;
    }
    *entry = describe(&status);
    await_next_tick(status.st_ctim);
    return true;
}

int entry_open(const char *root, const char *path, struct file_entry *entry)
{
    const char *name;
    AUTO_CLOSE int folder = folder_open_parent_in(root, path, false, &name);
    AUTO_CLOSE int fd =
        folder < 0
            ? -1
            : openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    bool is_file = entry_of_open_file(fd, entry);
    entry->path = path;
    return is_file ? take_descriptor(&fd) : -1;
}

int entry_read_content(int fd, char *data, size_t *size)
{
    ssize_t got = read(fd, data, *size);
    *size = got > 0 ? (size_t)got : 0;
    return got > 0 ? 0 : got < 0 ? errno : ESTALE;
}

static void add_long(struct buffer *bytes, uint64_t number)
{
    packet_add_number(bytes, (uint32_t)(number >> 32));
    packet_add_number(bytes, (uint32_t)number);
}

static uint64_t long_at(const char *bytes)
{
    return (uint64_t)packet_number(bytes) << 32 | packet_number(bytes + NUMBER_SIZE);
}

void entry_write(struct buffer *bytes, const struct file_entry *entry)
{
    packet_add_number(bytes, entry->kind);
    packet_add_number(bytes, entry->mode);
    packet_add_number(bytes, (uint32_t)entry->failure);
    add_long(bytes, entry->size);
    add_long(bytes, (uint64_t)entry->modified);
    add_long(bytes, entry->version);
    packet_add_text(bytes, entry->path);
    packet_add_text(bytes, entry->target);
}

bool entry_path_is_plain(const char *path)
{
    for (const char *part = path; *path; part += strcspn(part, "/") + 1) {
        size_t size = strcspn(part, "/");
        if (size <= 2 && strspn(part, ".") == size)
            return false;
        if (!part[size])
            break;
    }
    return true;
}

static const char *take_text(const char *data, size_t size, size_t *offset)
{
    const char *text = data + *offset;
    size_t length = strnlen(text, size - *offset);
    if (length == size - *offset || length >= PATH_MAX)
        return NULL;
    *offset += length + 1;
    return text;
}

bool entry_parse(const char *data, size_t size, size_t *offset, struct file_entry *entry)
{
    if (size - *offset < FIXED_SIZE || packet_number(data + *offset) > ENTRY_FAILED)
        return false;
    const char *fixed = data + *offset;
    *entry = (struct file_entry){
        .kind = (enum entry_kind)packet_number(fixed),
        .mode = packet_number(fixed + NUMBER_SIZE) & 0777,
        .failure = (int)packet_number(fixed + 2 * NUMBER_SIZE),
        .size = long_at(fixed + 3 * NUMBER_SIZE),
        .modified = (int64_t)long_at(fixed + 5 * NUMBER_SIZE),
    };
    entry->version = version_for(entry->kind, long_at(fixed + 7 * NUMBER_SIZE));
    *offset += FIXED_SIZE;
    entry->path = take_text(data, size, offset);
    entry->target = entry->path ? take_text(data, size, offset) : NULL;
    bool has_failed = entry->kind == ENTRY_GONE || entry->kind == ENTRY_FAILED;
    return entry->target && entry_path_is_plain(entry->path) && entry->size <= INT64_MAX &&
           (has_failed ? entry->failure > 0 : !entry->failure);
}

/* Its ".." may come only first, where they pass through real folders. Later ones would depend on
 * links that are yet to be made. */
bool entry_link_climbs_out(const char *path, const char *target)
{
    size_t depth = 0;
    for (const char *byte = path; *byte; byte++)
        depth += *byte == '/';
    for (const char *part = target; *part; part += strspn(part, "/")) {
        size_t size = strcspn(part, "/");
        bool is_dots = size <= 2 && strspn(part, ".") == size;
        if (!size || (is_dots && size == 2 && depth-- == 0))
            return true;
        if (!is_dots)
            depth = 0;
        part += size;
    }
    return false;
}

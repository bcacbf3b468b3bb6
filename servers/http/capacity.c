#include "servers/http/capacity.h"

#include "servers/http/folders.h"
#include "servers/http/spool.h"
#include "support/files.h"
#include "support/folder_size.h"
#include "support/room.h"
#include "support/text.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

/* Among many owners an even share would be of no use, and few of them work at once. */
#define USEFUL_SHARE ((size_t)GIB)
#define FEWEST_AT_ONCE 4

static size_t machine_memory(const cellkeep_options *options)
{
    /* Containers run outside the server's control group. */
    bool is_apart = cellkeep_options_place_is(options, CELLKEEP_PLACE_CONTAINER);
    return (is_apart ? room_in_machines_memory() : room_in_memory()).limit;
}

static bool is_owners_first(const struct tokens *tokens, size_t index)
{
    return !index || !text_equals(tokens->items[index].owner, tokens->items[index - 1].owner);
}

static size_t count_owners(const struct tokens *tokens)
{
    size_t count = 0;
    for (size_t i = 0; i < tokens->count; i++)
        count += is_owners_first(tokens, i);
    return count;
}

static size_t size_on(dev_t device, const cellkeep_options *options, const char *owner)
{
    json_auto_t *folders = folders_list_lasting(options, owner);
    struct folder_size size = {0};
    for (size_t i = 0; i < json_array_size(folders); i++) {
        const char *path = json_string_value(json_array_get(folders, i));
        struct stat status;
        if (stat(path, &status) == 0 && status.st_dev == device)
            folder_size_add(&size, AT_FDCWD, path);
    }
    return (size_t)size.bytes;
}

/* What the owners hold already is part of it, or each restart would leave them less. */
static size_t machine_disk(const cellkeep_options *options, const struct tokens *tokens)
{
    const char *const folders[] = {spool_folder(),
                                   cellkeep_options_text(options, CELLKEEP_OPTION_WORK_DIR),
                                   cellkeep_options_text(options, CELLKEEP_OPTION_OUTPUT_DIR)};
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < COUNT(folders); i++) {
        struct statvfs disk;
        struct stat status;
        if (!folders[i] || !folder_make(folders[i], 0777) || stat(folders[i], &status) < 0 ||
            statvfs(folders[i], &disk) < 0 || !disk.f_blocks)
            continue;
        size_t room = disk.f_bavail * disk.f_frsize;
        /* A disk can run out of inodes first. Some have no count of them. */
        if (disk.f_files && disk.f_favail < room / SMALLEST_FILE_SIZE)
            room = disk.f_favail * SMALLEST_FILE_SIZE;
        for (size_t each = 0; each < tokens->count && room < least; each++)
            if (is_owners_first(tokens, each))
                room += size_on(status.st_dev, options, tokens->items[each].owner);
        least = MIN(least, room);
    }
    return least;
}

struct capacity capacity_measure(const struct http_settings *settings, const struct tokens *tokens)
{
    const cellkeep_options *options = settings->sessions.options;
    bool is_closed = cellkeep_options_place_is(options, CELLKEEP_PLACE_CLOSED);
    size_t disk = is_closed && !settings->disk.total ? machine_disk(options, tokens) / 2 : 0;
    /* Zero would be no limit. */
    return (struct capacity){.memory = machine_memory(options) / 4 * 3, .disk = MAX(disk, 1)};
}

static cellkeep_status share(cellkeep_options *options, cellkeep_option option, const char *owner,
                             struct shared_limit given, size_t capacity, size_t owners,
                             cellkeep_error **error)
{
    size_t total = given.total ? given.total : capacity;
    size_t even = MAX(total / owners, MIN(USEFUL_SHARE, total / FEWEST_AT_ONCE));
    /* Whoever allows one session or one owner more than the default means it. */
    size_t of_session = (size_t)cellkeep_options_number(options, option);
    size_t each_owner = given.each_owner ? given.each_owner : MAX(MAX(even, of_session), 1);
    return cellkeep_options_share_limit(options, option, owner, each_owner,
                                        given.total ? total : MAX(total, each_owner),
                                        given.each_owner || given.total, error);
}

cellkeep_status capacity_share(const struct capacity *capacity,
                               const struct http_settings *settings, const struct tokens *tokens,
                               const char *owner, cellkeep_options *options, cellkeep_error **error)
{
    json_auto_t *folders = folders_list_lasting(settings->sessions.options, owner);
    if (!folders)
        return fail_memory(error);
    for (size_t i = 0; i < json_array_size(folders); i++)
        TRY(cellkeep_options_count_folder(options, json_string_value(json_array_get(folders, i)),
                                          error));
    size_t owners = count_owners(tokens);
    if (!owners)
        return CELLKEEP_OK;
    TRY(share(options, CELLKEEP_OPTION_MEMORY, owner, settings->memory, capacity->memory, owners,
              error));
    return share(options, CELLKEEP_OPTION_DISK, owner, settings->disk, capacity->disk, owners,
                 error);
}

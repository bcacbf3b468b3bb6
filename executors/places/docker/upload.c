#include "executors/places/docker/upload.h"

#include "executors/places/docker/archive.h"
#include "support/embedded.h"
#include "support/text.h"

#define MOST_MEMBERS 5

/* Sends those of `all`, which have absolute names, that are in `folder` or are that folder. */
static cellkeep_status upload(struct engine *engine, const char *container, const char *folder,
                              const struct archive_member *all, size_t all_count,
                              cellkeep_error **error)
{
    struct archive_member members[MOST_MEMBERS];
    size_t count = 0;
    for (size_t i = 0; i < all_count; i++) {
        if (!text_starts(all[i].name, folder))
            continue;
        members[count] = all[i];
        /* The engine passes over "./", but applies "/" to the folder itself. */
        members[count++].name += strlen(folder) - text_equals(all[i].name, folder);
    }
    if (!count)
        return CELLKEEP_OK;
    AUTO_BUFFER archive = BUFFER(64 * MIB);
    TRY(archive_make(&archive, members, count, error));
    AUTO_REQUEST call = {"PUT", "prepare the container", .archive = &archive};
    return engine_call(engine, &call, error, "/containers/%s/archive?path=%s", container, folder);
}

cellkeep_status upload_own_files(struct engine *engine, const char *container,
                                 const struct settings *settings, cellkeep_error **error)
{
    const struct embedded_file *program = embedded_find("/cellkeep-supervisor");
    bool is_read_only = cellkeep_options_flag(settings->options, CELLKEEP_OPTION_READ_ONLY);
    uid_t owner = settings->uid > 0 ? (uid_t)settings->uid : 0;
    /* A user who is known only by name cannot be made an owner. */
    mode_t for_all = settings->uid < 0 ? 0777 : 0;
    struct archive_member members[MOST_MEMBERS];
    size_t count = 0;
    if (!is_read_only)
        members[count++] = (struct archive_member){INNER_OWN_DIR "/", 0755};
    members[count++] = (struct archive_member){INNER_OWN_DIR "/home/", 01777, owner};
    members[count++] = (struct archive_member){INNER_OWN_DIR "/supervisor", 0755, 0, program->data,
                                               embedded_size(program)};
    if (!settings->shares_folders)
        members[count++] = (struct archive_member){INNER_RUN_DIR "/", 0700 | for_all, owner};
    if (!settings_mount_work_dir(settings))
        members[count++] = (struct archive_member){INNER_WORK_DIR "/", 0755 | for_all, owner};
    if (!is_read_only)
        return upload(engine, container, "/", members, count, error);
    /* With a read-only root, each folder is a volume, and only those can be written to. */
    TRY(upload(engine, container, INNER_OWN_DIR "/", members, count, error));
    TRY(upload(engine, container, INNER_RUN_DIR "/", members, count, error));
    return upload(engine, container, INNER_WORK_DIR "/", members, count, error);
}

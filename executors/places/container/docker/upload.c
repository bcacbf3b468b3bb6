#include "executors/places/container/docker/upload.h"

#include "executors/places/container/docker/archive.h"
#include "support/embedded.h"
#include "support/text.h"

cellkeep_status upload_own_files(struct engine *engine, const char *container,
                                 const struct settings *settings, cellkeep_error **error)
{
    const struct embedded_file *program = embedded_find("/cellkeep-supervisor");
    /* With a read-only root, our own folder is a volume, and only that can be written to. */
    bool in_volume = cellkeep_options_flag(settings->options, CELLKEEP_OPTION_READ_ONLY);
    const char *folder = in_volume ? INNER_OWN_DIR "/" : "/";
    uid_t owner = settings_owner(settings);
    AUTO_FREE char *work_dir = text_format("%s/", container_work_dir(settings->options));
    if (!work_dir)
        return fail_memory(error);
    struct archive_member members[5];
    size_t count = 0;
    if (!in_volume)
        members[count++] = (struct archive_member){INNER_OWN_DIR "/", 0755};
    members[count++] = (struct archive_member){INNER_OWN_DIR "/home/", 01777, owner};
    members[count++] = (struct archive_member){INNER_OWN_DIR "/supervisor", 0755, 0, program->data,
                                               embedded_size(program)};
    if (!in_volume && !settings->shares_folders)
        members[count++] =
            (struct archive_member){INNER_RUN_DIR "/", settings_mode(settings, 0700), owner};
    if (!in_volume && !settings_mount_work_dir(settings))
        members[count++] = (struct archive_member){work_dir, settings_mode(settings, 0755), owner};
    for (size_t i = 0; i < count; i++)
        members[i].name += strlen(folder);
    AUTO_BUFFER archive = BUFFER(64 * MIB);
    TRY(archive_make(&archive, members, count, error));
    AUTO_REQUEST call = {"PUT", "prepare the container", .archive = &archive};
    return engine_call(engine, &call, error, "/containers/%s/archive?path=%s", container, folder);
}

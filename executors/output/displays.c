#include "executors/output/displays.h"

#include "support/text.h"

#include <errno.h>

#define MAX_SAVED_DISPLAYS 1000
#define MAX_SAVED_BYTES (512 * MIB)
#define NOT_SAVED "a display was not saved as a file"

struct displays displays_new(struct output_dir *folder, size_t index)
{
    return (struct displays){folder, index, json_object(), json_object(), .room = MAX_SAVED_BYTES};
}

static void remove_files(struct displays *displays, const json_t *paths)
{
    for (size_t i = 0; i < json_array_size(paths); i++)
        output_dir_remove(displays->folder, json_string_value(json_array_get(paths, i)));
}

void displays_clear(struct displays *displays)
{
    json_auto_t *paths = displays_paths(displays);
    remove_files(displays, paths);
    json_object_clear(displays->files);
    json_object_clear(displays->sizes);
    displays->room = MAX_SAVED_BYTES;
}

void displays_free(struct displays *displays)
{
    json_decref(displays->files);
    json_decref(displays->sizes);
}

cellkeep_status displays_save(struct displays *displays, const json_t *bundle, const char *id,
                              json_t *paths, cellkeep_error **error)
{
    AUTO_FREE char *key = id ? text_format("id %s", id) : text_format("%zu", ++displays->count);
    const json_t *earlier = json_object_get(displays->files, key);
    remove_files(displays, earlier);
    displays->room += (size_t)json_integer_value(json_object_get(displays->sizes, key));
    size_t room_before = displays->room, no_room = 0;
    bool full = json_object_size(displays->files) >= MAX_SAVED_DISPLAYS && !earlier;
    cellkeep_status status = CELLKEEP_OK;
    if (!output_dir_save_bundle(displays->folder, displays->index, bundle, paths,
                                full ? &no_room : &displays->room))
        status = errno == EDQUOT || errno == EBADMSG
                     ? fail(error, CELLKEEP_INVALID, NOT_SAVED ": %s",
                            errno == EDQUOT ? "too many, or too large" : "it is not base64")
                     : fail_errno(error, CELLKEEP_UNAVAILABLE, NOT_SAVED);
    if (json_array_size(paths) || earlier) {
        json_object_set(displays->files, key, paths);
        json_object_set_new(displays->sizes, key,
                            json_integer((json_int_t)(room_before - displays->room)));
    }
    return status;
}

json_t *displays_paths(const struct displays *displays)
{
    json_t *all = json_array(), *paths;
    const char *key;
    json_object_foreach(displays->files, key, paths)
        json_array_extend(all, paths);
    return all;
}

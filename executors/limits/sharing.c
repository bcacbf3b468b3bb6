/* The limits that executors share, as their options carry them. */
#include "executors/limits/account.h"
#include "executors/model/options.h"
#include "support/json.h"

#include <sys/param.h>

/* More than any machine has, and safe to add up. */
#define LARGEST_LIMIT ((size_t)1 << 60)

static json_t *copy_shared_limits(const cellkeep_options *options)
{
    const json_t *shared = options_shared_limits(options);
    return shared ? json_deep_copy(shared) : json_pack("{s[]}", "folders");
}

cellkeep_status cellkeep_options_share_limit(cellkeep_options *options, cellkeep_option option,
                                             const char *owner, size_t each_owner, size_t total,
                                             bool is_required, cellkeep_error **error)
{
    if (option != CELLKEEP_OPTION_MEMORY && option != CELLKEEP_OPTION_DISK)
        return fail(error, CELLKEEP_INVALID, "only the limits of memory and disk can be shared");
    if (!owner)
        return fail(error, CELLKEEP_INVALID, "a shared limit needs an owner");
    json_auto_t *shared = copy_shared_limits(options);
    json_t *limit =
        json_pack("{sI sI sb}", "each_owner", (json_int_t)MIN(each_owner, LARGEST_LIMIT), "total",
                  (json_int_t)MIN(total, LARGEST_LIMIT), "is_required", is_required);
    const char *name = resource_name(option == CELLKEEP_OPTION_MEMORY ? MEMORY : DISK);
    if (json_object_set_new(shared, name, limit) < 0 ||
        json_object_set_new(shared, "owner", json_string_nocheck(owner)) < 0)
        return fail_memory(error);
    options_put_shared_limits(options, TAKE(shared));
    return CELLKEEP_OK;
}

cellkeep_status cellkeep_options_count_folder(cellkeep_options *options, const char *path,
                                              cellkeep_error **error)
{
    if (!path || !*path)
        return fail(error, CELLKEEP_INVALID, "the path of the folder to count is empty");
    json_auto_t *shared = copy_shared_limits(options);
    if (json_array_append_new(json_object_get(shared, "folders"), json_string_nocheck(path)) < 0)
        return fail_memory(error);
    options_put_shared_limits(options, TAKE(shared));
    return CELLKEEP_OK;
}

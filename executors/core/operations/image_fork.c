#include "executors/core/operations/image_fork.h"

#include "executors/core/operations/shared.h"
#include "executors/workspace/life.h"
#include "support/json.h"
#include "support/text.h"

static bool is_read_only(const char *volume)
{
    const char *target = strchr(volume, ':'), *modes = target ? strchr(target + 1, ':') : NULL;
    AUTO_FREE char *listed = modes ? text_format(",%s,", modes + 1) : NULL;
    return listed && strstr(listed, ",ro,");
}

cellkeep_status image_fork_check(const cellkeep_executor *source,
                                 const cellkeep_fork_options *options, cellkeep_error **error)
{
    const char *volume, *network = cellkeep_options_text(source->options, CELLKEEP_OPTION_NETWORK);
    for (size_t i = 0; (volume = cellkeep_options_item(source->options, CELLKEEP_OPTION_VOLUME, i));
         i++)
        if (!is_read_only(volume))
            return fail(error, CELLKEEP_UNSUPPORTED,
                        "cannot isolate the fork, since both could write to --volume %s", volume);
    if (network && (text_equals(network, "host") || text_starts(network, "container:")))
        return fail(error, CELLKEEP_UNSUPPORTED,
                    "cannot isolate the fork, since both would have the loopback of --network %s",
                    network);
    if (place_traits(source->place)->has_work_dir_mounted)
        return fail(error, CELLKEEP_UNSUPPORTED,
                    "cannot isolate the fork, since both would mount the same work directory");
    if (options->has_step && options->step != cellkeep_executor_step(source))
        return fail(error, CELLKEEP_UNSUPPORTED,
                    "in this place an isolated fork is made from the present step; roll back to "
                    "step %zu first",
                    options->step);
    return CELLKEEP_OK;
}

/* The new place's work directory is a temporary one, in which nothing is hidden. */
static cellkeep_status begin_saving(cellkeep_executor *source, struct image_fork *image,
                                    cellkeep_error **error)
{
    char name[9];
    text_random(name, sizeof name);
    if (!(image->path = text_format("%s/fork-%s", place_private_folder(source->place), name)))
        return fail_memory(error);
    image->had_been_in_image = source->has_been_in_image;
    if (!(image->saving = save_prepare_whole(source, image->path, error)))
        return CELLKEEP_UNAVAILABLE;
    return file_rules_copy(&image->saving->file.rules, workspace_rules(source->workspace))
               ? CELLKEEP_OK
               : fail_memory(error);
}

enum readiness image_fork_save(cellkeep_executor *source, struct image_fork *image, bool now)
{
    struct operation *operation = &source->operation;
    if (!image->saving && begin_saving(source, image, &operation->done->error) != CELLKEEP_OK)
        return FAILED;
    /* The stages find their state there. */
    void *forking = operation->state;
    operation->state = image->saving;
    enum readiness readiness = saving_advance(source, now);
    operation->state = forking;
    if (readiness == NOT_YET)
        return NOT_YET;
    if (readiness == FAILED)
        workspace_cancel_transfer(source->workspace, false);
    source->has_been_in_image = image->had_been_in_image;
    saving_free(TAKE(image->saving));
    return readiness;
}

cellkeep_status image_fork_begin_start(cellkeep_executor *fork, const struct image_fork *image,
                                       const cellkeep_fork_options *options, cellkeep_error **error)
{
    fork->seed = options->has_seed ? json_integer((json_int_t)options->seed) : NULL;
    TRY(cellkeep_options_set_text(fork->options, CELLKEEP_OPTION_RESUME, image->path, error));
    return cellkeep_executor_begin_start(fork, error);
}

enum readiness image_fork_conclude(cellkeep_executor *source, cellkeep_executor *fork)
{
    cellkeep_event *done = source->operation.done;
    cellkeep_options_set_text(fork->options, CELLKEEP_OPTION_RESUME, NULL, NULL);
    json_auto_t *report = TAKE(fork->resumed), *seed = TAKE(fork->seed);
    if (seed && !json_is_true(json_object_get(report, "exact"))) {
        fail(&done->error, CELLKEEP_UNSUPPORTED, "a seed needs an image of the session. %s",
             json_text_or(report, "note", ""));
        return FAILED;
    }
    const json_t *lacking = json_object_get(report, "not_restored");
    fork->not_forked = json_array();
    for (size_t i = 0; i < json_array_size(lacking); i++)
        json_add_raw(fork->not_forked, "%s (%s)",
                     json_text_or(json_array_get(lacking, i), "name", ""),
                     json_text_or(json_array_get(lacking, i), "reason", ""));
    free(TAKE(done->text));
    return saving_report(source, json_pack("{sO}", "not_restored", fork->not_forked));
}

void image_fork_clear(struct image_fork *image)
{
    saving_free(image->saving);
    if (image->path)
        unlink(image->path);
    free(image->path);
}

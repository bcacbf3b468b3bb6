/* What a result says of the work directory's undo. */
#include "executors/core/executor.h"
#include "support/json.h"
#include "support/text.h"

#define NAMED_SPARED 5

static json_int_t count_of(const json_t *done, const char *name)
{
    return json_integer_value(json_object_get(done, name));
}

static void tell_spared(const json_t *done, struct buffer *note)
{
    const json_t *paths = json_object_get(done, "spared");
    size_t named = json_array_size(paths) < NAMED_SPARED ? json_array_size(paths) : NAMED_SPARED;
    if (!named)
        return;
    buffer_add(note, " Changes made between blocks, and commits, are not undone:");
    for (size_t i = 0; i < named; i++) {
        /* Quoted, since a path may have anything in it. */
        AUTO_FREE char *path = json_to_text(json_array_get(paths, i));
        buffer_printf(note, "%s %s", i ? "," : "", path ? path : "?");
    }
    json_int_t more = count_of(done, "spared_count") - (json_int_t)named;
    if (more > 0)
        buffer_printf(note, " and %lld more", (long long)more);
    buffer_add(note, ".");
}

void undo_tell(const json_t *done, struct buffer *note)
{
    json_int_t put_back = count_of(done, "put_back_count");
    json_int_t removed = count_of(done, "removed_count");
    const char *problem = json_text_or(done, "problem", NULL);
    const char *kept_in = json_text_or(done, "kept_in", NULL);
    const char *not_fetched = json_text_or(done, "not_fetched", NULL);
    if (put_back || removed)
        buffer_printf(note, " The work directory is %srestored: %lld put back, %lld removed.",
                      problem ? "partly " : "", (long long)put_back, (long long)removed);
    else if (!problem && !count_of(done, "spared_count"))
        buffer_add(note, " The work directory had not changed.");
    if (problem)
        buffer_printf(note, " Not put back: %s.", problem);
    tell_spared(done, note);
    if (not_fetched)
        buffer_printf(note,
                      " What the undo displaced could not all be fetched, and ends with the "
                      "session; it is in %s.",
                      not_fetched);
    if (kept_in)
        buffer_printf(note, " What %s is kept in %s.",
                      not_fetched ? "was fetched" : "the undo displaced", kept_in);
}

void undo_list_left(const json_t *done, json_t *not_restored)
{
    const json_t *left = json_object_get(done, "left");
    for (size_t i = 0; i < json_array_size(left); i++)
        json_array_append_new(
            not_restored,
            json_sprintf("file %s (not put back)", json_string_value(json_array_get(left, i))));
    if (!json_array_size(left) && json_text_or(done, "problem", NULL))
        json_array_append_new(not_restored, json_string("the work directory"));
}

void undo_forget_news(struct undo_news *news)
{
    json_decref(TAKE(news->recovery));
    free(TAKE(news->told_gap));
    free(TAKE(news->removals));
}

/* At the start, the news is a line of progress. A model never sees that, so a note repeats it. */
void undo_tell_news(cellkeep_executor *executor, struct buffer *note)
{
    struct undo_news *news = &executor->undo_news;
    bool is_start = executor->operation.undo.role == UNDO_FOR_START;
    const char *gap = workspace_files_gap(executor->workspace);
    if (!news->recovery)
        news->recovery = workspace_take_recovery(executor->workspace);
    if (news->recovery) {
        buffer_add(note,
                   " An earlier undo in this work directory was killed, and is now finished.");
        undo_tell(news->recovery, note);
    }
    AUTO_BUFFER removals = BUFFER(16 * KIB);
    buffer_add(&removals, news->removals ? news->removals : "");
    workspace_tell_of_removals(executor->workspace, &removals);
    buffer_add(note, buffer_text(&removals));
    free(news->removals);
    news->removals = buffer_take(&removals);
    if (gap && !text_equals(gap, news->told_gap))
        buffer_printf(note, " From here on, an undo cannot put back %s.", gap);
    else if (!gap && news->told_gap)
        buffer_add(note, " An undo can put back all files again.");
    if (is_start)
        return;
    undo_forget_news(news);
    news->told_gap = gap ? strdup(gap) : NULL;
}

static bool is_among(const json_t *path, const json_t *paths)
{
    for (size_t i = 0; i < json_array_size(paths); i++)
        if (json_equal(path, json_array_get(paths, i)))
            return true;
    return false;
}

static void keep_only(json_t *paths, const json_t *kept)
{
    for (size_t i = json_array_size(paths); i--;)
        if (!is_among(json_array_get(paths, i), kept))
            json_array_remove(paths, i);
}

void undo_set_fields(const cellkeep_executor *executor, json_t *result)
{
    json_t *done = executor->operation.undo.done;
    const json_t *left = json_object_get(done, "left");
    if (!workspace_undoes_files(executor->workspace))
        return;
    json_object_update_new(result, json_pack("{sO? ss?}", "file_undo", done, "files_unprotected",
                                             workspace_files_gap(executor->workspace)));
    undo_list_left(done, json_object_get(result, "not_restored"));
    bool names_all_left = json_array_size(left)
                              ? count_of(done, "left_count") == (json_int_t)json_array_size(left)
                              : !json_text_or(done, "problem", NULL);
    if (done && names_all_left) {
        keep_only(json_object_get(result, "changed_files"), left);
        keep_only(json_object_get(result, "deleted_files"), left);
        keep_only(json_object_get(json_object_get(result, "provenance"), "created"), left);
    }
}

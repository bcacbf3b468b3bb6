#include "executors/core/file_history.h"

#include "support/json.h"

#define MAX_PATHS 10000
#define MAX_NAMED 8

static void add_paths(struct file_history *history, const json_t *paths)
{
    if (!history->paths)
        history->paths = json_object();
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const char *path = json_string_value(json_array_get(paths, i));
        if (json_object_size(history->paths) < MAX_PATHS || json_object_get(history->paths, path))
            json_object_set_new(history->paths, path, json_integer(history->blocks));
        else
            history->incomplete = history->blocks;
    }
}

void file_history_add_block(struct file_history *history, const json_t *result)
{
    history->blocks = json_integer_value(json_object_get(result, "index"));
    add_paths(history, json_object_get(result, "changed_files"));
    add_paths(history, json_object_get(result, "deleted_files"));
    if (json_is_false(json_object_get(result, "changed_files_complete")))
        history->incomplete = history->blocks;
}

void file_history_name(struct file_history *history, const char *label)
{
    if (!history->labels)
        history->labels = json_object();
    json_object_set_new(history->labels, label, json_integer(history->blocks));
}

void file_history_forget(struct file_history *history, const char *label)
{
    json_object_del(history->labels, label);
}

void file_history_tell(const struct file_history *history, const char *label, size_t step,
                       struct buffer *note)
{
    json_int_t since =
        label ? json_integer_value(json_object_get(history->labels, label)) : (json_int_t)step;
    size_t count = 0;
    const char *path;
    json_t *block;
    json_object_foreach(history->paths, path, block) {
        if (json_integer_value(block) <= since || ++count > MAX_NAMED)
            continue;
        /* Quoted, since a path may have anything in it. */
        json_auto_t *name = json_string(path);
        if (count == 1)
            buffer_printf(note,
                          " Files are not rolled back. Blocks have changed or deleted "
                          "these since the %s: ",
                          label ? "checkpoint" : "step");
        else
            buffer_add(note, ", ");
        json_write(note, name, 0);
    }
    if (count > MAX_NAMED)
        buffer_printf(note, " and %zu more", count - MAX_NAMED);
    if (count)
        buffer_add(note, history->incomplete > since ? ", and perhaps others." : ".");
}

void file_history_clear(struct file_history *history)
{
    json_decref(history->paths);
    json_decref(history->labels);
    *history = (struct file_history){0};
}

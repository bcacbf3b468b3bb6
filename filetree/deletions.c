#include "filetree/deletions.h"

#include "filetree/noted_path.h"

#include <string.h>

#define MAX_REMEMBERED 20000

void deletions_see(struct deletions *deletions, const char *folder, const char *name)
{
    AUTO_FREE struct noted_path *file = note_path(0, folder, name, "");
    if (file && noted_find(file, &deletions->present, noted_by_path))
        return;
    AUTO_FREE struct noted_path *back =
        file ? noted_find(file, &deletions->deleted, noted_by_path) : NULL;
    if (back)
        tdelete(back, &deletions->deleted, noted_by_path);
    if (deletions->count < MAX_REMEMBERED &&
        noted_add(&deletions->present, TAKE(file), noted_by_path))
        deletions->count++;
    else
        deletions->has_forgotten = true;
}

static int by_start(const void *start, const void *file)
{
    const char *path = ((const struct noted_path *)start)->path;
    return strncmp(path, ((const struct noted_path *)file)->path, strlen(path));
}

void deletions_lose(struct deletions *deletions, const char *folder, const char *name,
                    bool is_folder)
{
    AUTO_FREE struct noted_path *lost = note_path(0, folder, name, is_folder && *name ? "/" : "");
    bool is_known = false;
    for (struct noted_path *file;
         lost &&
         (file = noted_find(lost, &deletions->present, is_folder ? by_start : noted_by_path));) {
        tdelete(file, &deletions->present, noted_by_path);
        deletions->count--;
        deletions->has_missed |= !noted_add(&deletions->deleted, file, noted_by_path);
        is_known = !is_folder;
    }
    deletions->has_missed |= !lost || (deletions->has_forgotten && !is_known);
}

bool deletions_has_seen(const struct deletions *deletions, const char *folder, const char *name,
                        bool is_folder)
{
    AUTO_FREE struct noted_path *sought = note_path(0, folder, name, is_folder ? "/" : "");
    int (*order)(const void *, const void *) = is_folder ? by_start : noted_by_path;
    return sought && (noted_find(sought, &deletions->present, order) ||
                      noted_find(sought, &deletions->deleted, order));
}

void deletions_begin_block(struct deletions *deletions)
{
    tdestroy(TAKE(deletions->deleted), free);
    deletions->has_missed = false;
}

bool deletions_list(const struct deletions *deletions, size_t most, struct buffer *paths)
{
    return noted_list(deletions->deleted, most, paths) && !deletions->has_missed;
}

void deletions_free(struct deletions *deletions)
{
    tdestroy(deletions->present, free);
    tdestroy(deletions->deleted, free);
}

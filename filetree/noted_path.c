#include "filetree/noted_path.h"

#include <stdio.h>
#include <string.h>

struct noted_path *note_path(int64_t number, const char *folder, const char *name, const char *end)
{
    size_t size = strlen(folder) + strlen(name) + strlen(end) + 1;
    struct noted_path *noted = malloc(sizeof *noted + size);
    if (noted) {
        *noted = (struct noted_path){.number = number};
        snprintf(noted->path, size, "%s%s%s", folder, name, end);
    }
    return noted;
}

int noted_by_path(const void *left, const void *right)
{
    return strcmp(((const struct noted_path *)left)->path,
                  ((const struct noted_path *)right)->path);
}

int noted_by_number(const void *left, const void *right)
{
    return (int)(((const struct noted_path *)left)->number -
                 ((const struct noted_path *)right)->number);
}

struct noted_path *noted_find(const struct noted_path *like, void *const *tree,
                              comparison_fn_t order)
{
    struct noted_path **node = tfind(like, tree, order);
    return node ? *node : NULL;
}

bool noted_add(void **tree, struct noted_path *noted, comparison_fn_t order)
{
    struct noted_path **node = noted ? tsearch(noted, tree, order) : NULL;
    if (node && *node == noted)
        return true;
    free(noted);
    return false;
}

struct noted_path *noted_with_number(void *const *tree, int64_t number)
{
    return noted_find(&(struct noted_path){.number = number}, tree, noted_by_number);
}

bool noted_forget_number(void **tree, int64_t number)
{
    AUTO_FREE struct noted_path *noted = noted_with_number(tree, number);
    return noted && tdelete(noted, tree, noted_by_number);
}

struct listing {
    struct buffer *paths;
    size_t most, count;
};

static void add_path(const void *node, VISIT order, void *data)
{
    const struct noted_path *noted = *(const struct noted_path *const *)node;
    struct listing *listing = data;
    if ((order == postorder || order == leaf) && listing->count++ < listing->most)
        buffer_append(listing->paths, noted->path, strlen(noted->path) + 1);
}

bool noted_list(const void *tree, size_t most, struct buffer *paths)
{
    struct listing listing = {paths, most};
    twalk_r(tree, add_path, &listing);
    return listing.count <= most;
}

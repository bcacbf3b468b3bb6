/* Each path of the work directory as it was last seen, and marks. A mark has the earlier state of
 * just those paths that have changed since it was set, so nothing here grows with the rest. */
#pragma once

#include "filetree/entry.h"
#include "supervisor/undo/copies.h"

#include <sys/stat.h>

struct state {
    enum entry_kind kind;
    uint64_t version;
    struct stat status;
    /* A file's or a link's, else NULL. */
    struct copy *copy;
    /* Why a file has no copy, or why ENTRY_FAILED. */
    int failure;
};

struct node {
    struct node *parent;
    /* A search tree, by name. */
    void *children;
    struct state state;
    /* A bit for each mark that has an earlier state of it. */
    __uint128_t saved_in;
    /* For the scan: the latest walk that came across it. */
    unsigned walk;
    /* For outside.c: the latest search that found it changed, and that found a change below it; and
     * for a repository, what has been done to it. */
    unsigned found_in, needed_in, signs;
    bool was_changed_by_block;
    /* For a rewind: its state at the mark, if it has changed since. */
    const struct state *wanted;
    /* The last part of the path. */
    const char *name;
    char path[];
};

struct saved {
    struct saved *next;
    struct node *node;
    struct state state;
    /* The state is from a change since the mark that is not the blocks' (outside.h); and then
     * whether the path was absent before that. */
    bool is_from_outside, was_absent;
};

struct mark_of_files {
    char *label;
    __uint128_t bit;
    struct saved *saved;
    size_t saved_count;
    /* A past step's gives way to the others (steps.h). It is spoilt once it lacks a state. */
    bool is_step, is_spoilt;
    /* How many steps' marks are newer. */
    unsigned later_steps;
};

/* Makes it, as gone, if it is unknown. NULL, with errno, if there is no room. */
struct node *history_add(const char *path);
struct node *history_find(const char *path);
/* Takes over the state's copy. False when out of memory. */
bool history_set(struct node *node, struct state state);
/* Visits those in a folder. `visit` may change their states. */
void history_visit_children(struct node *folder, void (*visit)(struct node *node, void *data),
                            void *data);
/* Likewise, for the whole tree. */
void history_visit_all(void (*visit)(struct node *node, void *data), void *data);

struct mark_of_files *mark_find(const char *label);
/* Goes through them all, from NULL to NULL. */
struct mark_of_files *mark_next(struct mark_of_files *mark);
/* Sets or moves a mark. Returns an errno. */
int mark_set(const char *label);
/* With NULL, all but the next block's. */
void mark_forget(const char *label);
/* Drops `*saved` from a mark, once its path is as it was then. */
void mark_drop(struct mark_of_files *mark, struct saved **saved);

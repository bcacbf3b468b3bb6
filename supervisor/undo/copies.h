/* A keeper's copies of files: one file each, in a hidden folder of the undo folder. That folder is
 * locked while its keeper lives. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A file's content, or a link's target. */
struct copy {
    unsigned users;
    /* Its file's; 0 for a link's. */
    uint64_t number;
    /* What it takes of the budget. */
    uint64_t cost;
    char target[];
};

/* Returns an errno. */
int copies_open(const char *undo_dir, uint64_t budget);
/* Removes it. */
void copies_close(void);
int copies_folder(void);
/* The size of the largest file that is worth a try. */
uint64_t copies_room(void);
/* Whether a file of this size needs others to go first. */
bool copies_lack_room(uint64_t size);
/* Whether they take so much of the budget, the disk or the memory that spare ones should go. */
bool copies_are_crowded(void);
/* Gives `finish` each store whose keeper has gone, and removes those for which it returns true. */
void copies_clear_abandoned(const char *undo_dir, bool (*finish)(int store, void *data),
                            void *data);
/* Removes those that `is_needed`, which may be NULL, does not ask for. */
void copies_remove(int store, bool (*is_needed)(uint64_t copy, const void *data), const void *data);

/* NULL, with errno, on failure. */
struct copy *copy_of_file(int fd, uint64_t size);
struct copy *copy_of_link(const char *target);
/* These two accept NULL. */
struct copy *copy_share(struct copy *copy);
void copy_release(struct copy *copy);
int copy_open(int store, uint64_t number);

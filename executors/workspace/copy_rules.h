/* The rules, where the work directory is copied: what is hidden does not go in, and a change to
 * what is hidden or read-only does not come back. Paths are relative to the work directory. */
#pragma once

#include "filetree/entry.h"
#include "filetree/rules/file_rules.h"

struct copy_rules {
    struct file_rules rules;
    /* Texts, each with its NUL: the whole paths of the repositories that code made, and of the
     * credentials that it has made in the copy under way. */
    struct buffer repositories, credentials;
};

/* False when out of memory. */
bool copy_rules_init(struct copy_rules *self, const struct file_rules *rules);
void copy_rules_free(struct copy_rules *self);

/* Whether a path that was found here may go in. It may add rules, for paths found before too. */
bool copy_rules_let_in(struct copy_rules *self, const char *work_dir, const char *path);
/* Why a change at the far end may not be made here, as a phrase; or NULL. Folders come first. */
const char *copy_rules_refuse(struct copy_rules *self, const char *work_dir,
                              const struct file_entry *entry);
/* Call after each copy back. Adds sentences to the block's note. */
void copy_rules_conclude(struct copy_rules *self, struct buffer *note);

/* From options to the rules for the user's files in a closed place. */
#pragma once

#include "filetree/rules/file_rules.h"
#include "support/error.h"

/* `work_dir` is free of links. It is refused if it is or holds a home. A temporary one has nothing
 * of the user's, and is no tree. */
cellkeep_status given_rules_make(struct file_rules *rules, const cellkeep_options *options,
                                 const char *work_dir, cellkeep_error **error);
/* The absolute path, perhaps with links, that a value of --allow-read or --allow-write names. */
char *given_rules_find_allowed(const char *given, const char *work_dir);

#define OWN_FOLDER_COUNT 3

/* One of the folders where cellkeep keeps outputs, saved sessions and sockets; or NULL. */
char *given_rules_own_folder(size_t index);

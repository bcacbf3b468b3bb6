/* Finding the Python that the user means. */
#pragma once

#include "support/error.h"

#include <jansson.h>

#define SYSTEM_PATH "/usr/local/bin:/usr/bin:/bin"

/* Whether --python or an active environment settles which interpreter it is. */
bool python_is_chosen(const cellkeep_options *options);
/* The interpreters to try, best first: the chosen one alone, else all on PATH. May be empty. */
json_t *python_candidates(const cellkeep_options *options, cellkeep_error **error);
bool python_is_venv(const char *prefix);
/* The environment's folder, two levels above an interpreter; NULL for a bare name. */
char *python_prefix(const char *python);
/* The same for one of ours, as it would say itself: a link outside a venv is followed. */
char *python_sys_prefix(const char *python);
/* Which of our interpreters a name such as "python3" or "python3.12" means: `python` (or NULL),
 * unless that is another version. NULL if there is none. */
char *python_for_name(const char *name, const char *python);

/* What a session's interpreters and kernel need besides the system. It is found by looking, since
 * nothing may run outside the sandbox. */
#pragma once

#include "support/error.h"

#include <jansson.h>

/* Arrays of paths. */
struct programs {
    /* Code must not change these, even in the work directory. */
    json_t *environments;
    /* Those of them that are virtual environments. */
    json_t *venvs;
    /* The standard library of each other Python, as in /usr/lib/python3.11. */
    json_t *libraries;
    /* The user's own site-packages for those. */
    json_t *user_sites;
    /* Programs, sources of editable packages and the like, which need only be seen. */
    json_t *others;
    /* Those of them that may be a whole project of the user's, with its credentials. */
    json_t *projects;
};

cellkeep_status programs_find(struct programs *programs, const cellkeep_options *options,
                              const json_t *env, const char *work_dir, cellkeep_error **error);
void programs_free(struct programs *programs);

/* The caller's Python index, as pip's and uv's variables and files have it. */
#pragma once

#include "executors/gateway/rules.h"

#include <jansson.h>

/* Objects as in index_files.h. */
struct index {
    json_t *pip, *uv;
    /* One of the files that were left out, or NULL. */
    char *ignored_file;
};

/* `given` has the variables that come before the caller's own. No file in `work_dir` counts, since
 * code may have written it. */
cellkeep_status index_read(struct index *index, const json_t *given, const char *work_dir,
                           cellkeep_error **error);
void index_free(struct index *index);
/* Trusts each of its servers. */
cellkeep_status index_allow(const struct index *index, struct rules *rules, cellkeep_error **error);
/* Adds to an array the NAME=VALUE and NAME that lead pip and uv in a place to it. A URL loses its
 * credentials unless `given`, the place's environment, has it already; false if one did. */
bool index_add_variables(const struct index *index, const json_t *given, json_t *variables);

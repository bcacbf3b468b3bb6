/* The names of cellkeep's own files, which never count as a block's changes. */
#pragma once

#include "support/text.h"

#include <fnmatch.h>

/* A block's code, and any file that is not yet whole. */
#define CODE_FILE_PREFIX "tmp_code_"
#define DRAFT_PREFIX CODE_FILE_PREFIX "draft-"
/* What the output directory gets, as a pattern for fnmatch. */
#define OUTPUT_FILE_PATTERN "cellkeep-[1-9]*-????????.*"

static inline bool is_own_file(const char *name)
{
    return text_starts(name, CODE_FILE_PREFIX) || fnmatch(OUTPUT_FILE_PATTERN, name, 0) == 0;
}

/* A draft, or a block's code that is not to be kept. */
static inline bool is_passing_file(const char *name)
{
    return text_starts(name, DRAFT_PREFIX) || fnmatch(CODE_FILE_PREFIX "????????.*", name, 0) == 0;
}

/* What is in these is left out of lists. */
static inline bool is_hidden_folder(const char *name)
{
    return *name == '.' || text_equals(name, "__pycache__");
}

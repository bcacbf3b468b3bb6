/* The names of cellkeep's own files, which never count as a block's changes. */
#pragma once

/* A block's code, and any file that is not yet whole. */
#define CODE_FILE_PREFIX "tmp_code_"
/* What the output directory gets, as a pattern for fnmatch. */
#define OUTPUT_FILE_PATTERN "cellkeep-[1-9]*-????????.*"

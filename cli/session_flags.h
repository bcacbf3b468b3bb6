/* Flags of the verbs that keep sessions. */
#pragma once

#include "cli/arguments.h"
#include "sessions/sessions.h"

#define BACKGROUND_TIMEOUT_FLAG                                                                    \
    {                                                                                              \
        "background-timeout", "SECONDS",                                                           \
            "the longest for a block in the background; 0 is none (--timeout if given, else 3600)" \
    }

/* Reads a time that is spelled and bounded as --timeout is. Leaves `*seconds` as it is if the flag
 * was not given. */
cellkeep_status session_flags_read_seconds(const struct arguments *arguments, const char *name,
                                           double *seconds, cellkeep_error **error);
/* Likewise a size above 0, spelled as --max-output is, and a count. */
cellkeep_status session_flags_read_size(const struct arguments *arguments, const char *name,
                                        size_t *size, cellkeep_error **error);
cellkeep_status session_flags_read_count(const struct arguments *arguments, const char *name,
                                         size_t least, size_t most, size_t *count,
                                         cellkeep_error **error);
cellkeep_status session_flags_read_background(const struct arguments *arguments,
                                              struct session_settings *settings,
                                              cellkeep_error **error);

/* Flags of the verbs that keep sessions. */
#pragma once

#include "cli/arguments.h"
#include "sessions/sessions.h"

#define BACKGROUND_TIMEOUT_FLAG                                                                    \
    {                                                                                              \
        "background-timeout", "SECONDS",                                                           \
            "the longest for a block in the background; 0 is none (--timeout if given, else 3600)" \
    }

#define HOLD_TIMEOUT_FLAG                                                                          \
    {                                                                                              \
        "hold-timeout", "SECONDS",                                                                 \
            "when a model hears that a person holds its block; 0 is never (45)"                    \
    }

#define STATE_DIR_FLAG                                                                             \
    {                                                                                              \
        "state-dir", "DIR", "where sessions are saved as they end, to resume at their next use"    \
    }
#define STATE_QUOTA_FLAG                                                                           \
    {                                                                                              \
        "state-quota", "BYTES", "the most that one owner's saved sessions may take (10g)"          \
    }
#define STATE_EXPIRY_FLAG                                                                          \
    {                                                                                              \
        "state-expiry", "SECONDS", "how long a saved session is kept; 0 is for good (30 days)"     \
    }
#define STORE_FLAGS STATE_DIR_FLAG, STATE_QUOTA_FLAG, STATE_EXPIRY_FLAG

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
/* Once in a process. Without --state-dir, `serve` and named sessions get a folder of their own. */
cellkeep_status session_flags_read_store(const struct arguments *arguments,
                                         struct session_settings *settings, cellkeep_error **error);
/* For a server whose sessions have all ended: a failure if any was to be saved and was not. */
int session_flags_exit_code(void);

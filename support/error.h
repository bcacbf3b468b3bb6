/* Making errors. Each function returns the status, so that one statement fails. */
#pragma once

#include "cellkeep.h"

#define PRINTF(position) __attribute__((format(printf, position, (position) + 1)))

#define TRY(call)                                                                                  \
    do {                                                                                           \
        cellkeep_status tried_ = (call);                                                           \
        if (tried_ != CELLKEEP_OK)                                                                 \
            return tried_;                                                                         \
    } while (0)

PRINTF(3)
cellkeep_status fail(cellkeep_error **error, cellkeep_status status, const char *format, ...);
/* Adds what errno means. */
PRINTF(3)
cellkeep_status fail_errno(cellkeep_error **error, cellkeep_status status, const char *format, ...);
cellkeep_status fail_memory(cellkeep_error **error);
/* Hands `*cause` on to `error`. */
cellkeep_status fail_with(cellkeep_error **error, cellkeep_error **cause);

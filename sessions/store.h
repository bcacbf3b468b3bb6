/* The folder in which sessions are saved: DIR/OWNER/NAME.cellkeep. Nothing here looks into another
 * owner's folder, so servers can share one. */
#pragma once

#include "support/error.h"

struct store_settings {
    /* Borrowed. NULL if sessions are not saved. */
    const char *dir;
    /* The bytes of one owner's files. */
    size_t quota;
    /* The seconds for which a file is kept; 0 is for good. */
    double expiry;
};

/* Makes the folder if it is missing, and refuses one that others could put files in. */
cellkeep_status store_prepare(const struct store_settings *store, cellkeep_error **error);
/* NULL when out of memory. */
char *store_path(const struct store_settings *store, const char *owner, const char *name);
/* Removes the owner's files that have expired. Returns how large the file at `path` may be. */
size_t store_sweep(const struct store_settings *store, const char *path);

/* Leaves word, for whoever next opens that session, of why it was not saved. */
void store_note_failure(const char *path, const char *message);
/* Hands that over, once; or NULL. */
char *store_take_failure(const char *path);
/* Gives a file that cannot be resumed another name, so that the session can begin anew. */
void store_set_aside(const char *path);
#define SET_ASIDE_SUFFIX ".refused"

/* The folder in which sessions are saved: DIR/OWNER/NAME.cellkeep, and for one of the owner's chats
 * DIR/OWNER/%chats/CHAT/NAME.cellkeep. Nothing here looks into another owner's folder. */
#pragma once

#include "support/error.h"

#define STORE_SUFFIX ".cellkeep"
#define STORE_CHATS "%chats"
/* The size of what store_digest writes. */
#define STORE_DIGEST_SIZE 33

struct store_settings {
    /* Borrowed, and absolute. NULL if sessions are not saved. */
    const char *dir;
    /* The bytes of one owner's files. */
    size_t quota;
    /* The seconds for which a file is kept; 0 is for good. */
    double expiry;
    /* Nobody named the folder. It is there for sessions whose end nobody has asked for. */
    bool is_default;
    /* May be NULL. Tells whoever runs the server, from any thread. With `is_loss`, a session has
     * ended with less saved than it had. */
    void (*notify)(const char *message, bool is_loss);
};

/* Makes the folder if it is missing, and refuses one that others could put files in. */
cellkeep_status store_prepare(const struct store_settings *store, cellkeep_error **error);

/* These return NULL when out of memory. `owner` may be OWNER/CHAT. */

/* The folder that has all of the owner's files, those of every chat included. */
char *store_owner_folder(const struct store_settings *store, const char *owner);
char *store_folder(const struct store_settings *store, const char *owner);
/* What the names of the session's files are made from. It never begins with a dot. */
char *store_stem(const char *name);
/* The session's newest save. */
char *store_path(const struct store_settings *store, const char *owner, const char *name);

/* Hex digits that stand for the text in a name. */
void store_digest(const char *text, char digest[STORE_DIGEST_SIZE]);

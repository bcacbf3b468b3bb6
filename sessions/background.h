/* Blocks that run on with nobody waiting. Each is a call in the queue under its own handle, so that
 * no caller's cancel or departure reaches it. Private to this folder. */
#pragma once

#include "sessions/sessions.h"
#include "sessions/unread_output.h"

/* Only the session's thread changes one; `next`, `has_ended` and `is_collected` under the lock. */
struct background {
    struct background *next;
    char handle[HANDLE_SIZE];
    /* As in the call that started it. */
    char after[HANDLE_SIZE];
    bool may_fail;

    /* Zero while it waits its turn. */
    int64_t began_at;
    struct unread_output unread;
    bool has_ended;
    /* Once it has ended: its result as JSON, or else why it has none. */
    char *result;
    size_t result_size;
    cellkeep_error *error;
    bool lets_others_follow;
    /* Its end has been given to a caller. */
    bool is_collected;
};

/* With the lock held. Queues the block of a CALL_BACKGROUND, and gives the call its handle. */
cellkeep_status background_add(struct session *session, struct call *call, cellkeep_error **error);
/* With the lock held. NULL if there is none, or it is forgotten. */
struct background *background_find(const struct session *session, const char *handle);
/* With the lock held. The oldest, or NULL. */
struct background *background_first_unfinished(const struct session *session);
/* With the lock held. */
void background_cancel_all(struct session *session);
void background_free_all(struct session *session);

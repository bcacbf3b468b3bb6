/* A way into a session for callers other than the server that opened it, such as its socket. */
#pragma once

#include "sessions/sessions.h"

struct door {
    /* What those callers know the session as. */
    const char *name;
    /* Once the session's name is free, from any thread, and maybe again. */
    void (*on_name_freed)(struct door *door);
    /* Last, when its executor and its calls are gone. */
    void (*on_ended)(struct door *door);
};

/* False if the session has one already, or is ending. After a success the door has a reference, and
 * sessions_stop waits until session_leave_door has given that back. */
bool session_add_door(struct session *session, struct door *door);
void session_leave_door(struct session *session);
/* NULL if there is none. It lasts as long as the session's calls do. */
struct door *session_door(struct session *session);
/* Runs `use` on the door, unless there is none or the session is ending. It must be quick, and call
 * nothing in this folder. */
bool session_use_door(struct session *session, void (*use)(struct door *, void *), void *data);

#include "sessions/door.h"

#include "sessions/private.h"

bool session_add_door(struct session *session, struct door *door)
{
    LOCK_SCOPE(&session->sessions->lock);
    if (session->door || life_of(session)->is_ending)
        return false;
    session_ref(session)->door = door;
    session->sessions->threads++;
    return true;
}

void session_leave_door(struct session *session)
{
    table_let_go(session);
}

struct door *session_door(struct session *session)
{
    return session->door;
}

bool session_use_door(struct session *session, void (*use)(struct door *, void *), void *data)
{
    LOCK_SCOPE(&session->sessions->lock);
    if (!session->door || life_of(session)->is_ending)
        return false;
    use(session->door, data);
    return true;
}

void door_tell_name_freed(struct session *session)
{
    struct door *door = session->door;
    if (door)
        door->on_name_freed(door);
}

void door_tell_ended(struct session *session)
{
    struct door *door = session->door;
    if (door)
        door->on_ended(door);
}

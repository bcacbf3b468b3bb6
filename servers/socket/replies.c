#include "servers/socket/replies.h"

#include "sessions/door.h"
#include "sessions/person.h"
#include "support/json.h"

#include <string.h>

json_t *status_of(struct session *session)
{
    json_auto_t *facts = session_status(session);
    const struct door *door = session_door(session);
    const char *name = door && door->name ? door->name : session_name(session);
    json_t *status =
        json_pack("{ss si sb}", "name", name, "pid", getpid(), "hold", session_is_held(session));
    json_object_update_missing(status, facts);
    return status;
}

void reply_json(struct peer *peer, json_t *value)
{
    AUTO_FREE char *text = json_to_text(value);
    json_decref(value);
    peer_queue(peer, "done", NULL, text, text ? strlen(text) : 0);
}

void reply_error(struct peer *peer, const cellkeep_error *error)
{
    const char *message = cellkeep_error_message(error);
    peer_queue(peer, "error", json_pack("{si}", "status", (int)cellkeep_error_status(error)),
               message, strlen(message));
}

/* The body is the event's text, and then its JSON if it has any. */
void reply_event(struct peer *peer, cellkeep_event_type type, const char *text, size_t size,
                 const char *json)
{
    AUTO_BUFFER body = BUFFER(2 * GIB);
    if (buffer_append(&body, text, size) && buffer_append(&body, "", 1) &&
        buffer_add(&body, json ? json : ""))
        peer_queue(peer, "event",
                   json_pack("{si sI}", "event", (int)type, "text_size", (json_int_t)size),
                   body.data, body.size);
}

void reply_notices(struct peer *peer, const char *lines)
{
    for (size_t size; (size = strcspn(lines, "\n")); lines += size + strspn(lines + size, "\n"))
        reply_event(peer, CELLKEEP_EVENT_PROGRESS, lines, size, NULL);
}

void reply_entry(struct peer *peer, const struct record_entry *entry)
{
    json_t *header = entry->kind == RECORD_BLOCK
                         ? json_pack("{ss? sI}", "language", entry->language, "code_size",
                                     (json_int_t)entry->code_size)
                         : NULL;
    peer_queue(peer, record_kind_name(entry->kind), header, entry->text, entry->size);
}

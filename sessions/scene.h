/* What a watcher sees of a session. It asks, and nothing is ever sent to it unasked, so one that is
 * slow or gone costs the session nothing. Any thread may ask. */
#pragma once

#include "sessions/sessions.h"

/* What the watcher has had already, as an earlier answer gave it. */
struct scene_seen {
    json_int_t epoch, entries, text_version, displays_version;
};

/* Only for handlers. Takes over `block`, and frees the call's last one, which a watcher may be
 * reading. */
void session_replace_block(struct session *session, struct call *call, cellkeep_block *block);

/* "epoch", which changes when the record begins again; "first", "entries" and "has_more": outlines
 * of the record's next entries, of which the newest have their "whole" if it is small; "step";
 * "hold"; "held", the block that waits for the person; and "running", the block under way with the
 * end of its output. */
json_t *session_look(struct session *session, const struct scene_seen *seen);
/* The entry with that number, whole: "code", "language" and "result". NULL if there is none. */
json_t *session_look_at_entry(struct session *session, json_int_t epoch, size_t number);

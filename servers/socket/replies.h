/* The frames that a server sends. Any thread may. */
#pragma once

#include "servers/socket/frames.h"
#include "sessions/sessions.h"

/* The session's status, with the process that serves it. */
json_t *status_of(struct session *session);

/* Takes `value` over. */
void reply_json(struct peer *peer, json_t *value);
void reply_error(struct peer *peer, const cellkeep_error *error);
/* These two come before the reply. `json` may be NULL. */
void reply_event(struct peer *peer, cellkeep_event_type type, const char *text, size_t size,
                 const char *json);
/* An event of progress for each line. */
void reply_notices(struct peer *peer, const char *lines);
void reply_entry(struct peer *peer, const struct record_entry *entry);

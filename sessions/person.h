/* A session that an agent drives, and that a person steps into. The person can hold the agent's
 * blocks, and the agent hears what the person did. Each call says whose it is. */
#pragma once

#include "sessions/sessions.h"

/* How the news of what the person did begins. */
#define PERSONS_NEWS "Meanwhile the person who watches this session "

/* A hold ends by itself once nobody has looked at the session for two minutes. */
void session_hold(struct session *session, bool is_on);
/* Lets the held block go that a look gave this number, and no other, which the person has yet to
 * see. False if that one waits no longer. */
bool session_let_go(struct session *session, size_t number);
bool session_is_held(struct session *session);
/* Says that the person is still there. */
void session_note_look(struct session *session);
/* As session_interrupt, and the agent hears who did it. */
bool session_interrupt_by_person(struct session *session);
/* Before a stop, so that calls which it cuts short can say why. */
void session_note_stop_by_person(struct session *session);
bool session_was_stopped_by_person(struct session *session);
/* Only for handlers. Appends, once, what the person has done. A block's result has this in its note
 * already. */
void session_tell_of_person(struct session *session, struct buffer *out);

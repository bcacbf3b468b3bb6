/* One connection to a session, as its server sees it. It belongs to its service's thread, and the
 * session's thread only sends to it. */
#pragma once

#include "servers/socket/frames.h"
#include "sessions/sessions.h"

#include <poll.h>

struct caller {
    struct caller *next;
    struct session *session;
    /* What the session knows it by. */
    char name[32];
    struct peer peer;
    /* Its calls that the session has yet to finish. It cannot be freed before they are. */
    atomic_size_t unfinished;
    /* The session's thread's: events are being left out, since it does not keep up. */
    bool is_behind;

    bool is_starter;
    /* It is the session's agent, and the session ends when it leaves. */
    atomic_bool is_owner;
    /* Its requests are a person's, whatever they say. */
    bool is_person;
    /* The session's thread clears it if the stop fails. */
    atomic_bool awaits_stop;
    /* What it is to hear of the files that its stop takes away. */
    struct buffer discarded;
    bool has_left;
    /* The part of the record that an export has still to send. */
    bool is_exporting;
    size_t export_offset, export_end;
    /* Once the session has ended, the time by which it must have read the rest; else NEVER. */
    int64_t close_at;
};

/* Takes over `fd`. `bell` wakes the service's thread. */
struct caller *caller_new(struct session *session, size_t number, int fd, int bell);
void caller_free(struct caller *caller);
/* Whether the request is from a person who steps into the session. */
bool caller_is_person(const struct caller *caller, const struct socket_frame *request);
/* What to poll for it. */
struct pollfd caller_source(const struct caller *caller);
/* Reads what has come, and acts on requests. */
void caller_read(struct caller *caller);
/* Sends what it can, and may bring `*wake` forward. False once the caller is to be freed. */
bool caller_advance(struct caller *caller, int64_t *wake);
/* Tells it that the session has ended. Harmless a second time. */
void caller_dismiss(struct caller *caller);

#include "servers/socket/caller.h"

#include "servers/socket/owner.h"
#include "servers/socket/queued.h"
#include "servers/socket/replies.h"
#include "servers/socket/watching.h"
#include "sessions/person.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/loop.h"
#include "support/text.h"

#include <stdio.h>

#define TIME_TO_READ_THE_REST (10 * SECOND)
#define EXPORT_BACKLOG (256 * KIB)

struct caller *caller_new(struct session *session, size_t number, int fd, int bell)
{
    struct caller *caller = malloc(sizeof *caller);
    if (!caller) {
        close(fd);
        return NULL;
    }
    *caller = (struct caller){.session = session, .close_at = NEVER, .discarded = BUFFER(MIB)};
    snprintf(caller->name, sizeof caller->name, "socket:%zu", number);
    peer_init(&caller->peer, fd, bell);
    return caller;
}

void caller_free(struct caller *caller)
{
    peer_close(&caller->peer);
    buffer_free(&caller->discarded);
    free(caller);
}

bool caller_is_person(const struct caller *caller, const struct socket_frame *request)
{
    return caller->is_person || frame_flag(request, "person");
}

struct pollfd caller_source(const struct caller *caller)
{
    bool has_more = caller->peer.out.backlog || caller->is_exporting;
    return (struct pollfd){caller->has_left ? -1 : caller->peer.fd,
                           has_more ? POLLIN | POLLOUT : POLLIN};
}

/* Cancels whatever it had requested. */
static void leave(struct caller *caller)
{
    caller->has_left = true;
    session_leave(caller->session, caller->name);
    if (caller->is_owner)
        session_discard(caller->session);
    else if (caller->is_starter && !session_is_started(caller->session))
        session_stop(caller->session);
}

static void stop(struct caller *caller, struct socket_frame *request)
{
    struct session *session = caller->session;
    const struct store_settings *store = &session_settings(session)->store;
    caller->awaits_stop = true;
    if (caller_is_person(caller, request))
        session_note_stop_by_person(session);
    if (store->dir && !store->is_default && !frame_flag(request, "discard")) {
        queued_submit(caller, request);
        return;
    }
    session_tell_discarded(session, &caller->discarded);
    if (caller->discarded.size)
        buffer_add(&caller->discarded, ", as does 'cellkeep session get' before a stop");
    session_discard(session);
}

static void serve_request(struct caller *caller, struct socket_frame *request)
{
    struct session *session = caller->session;
    struct peer *peer = &caller->peer;
    const char *type = request->type;
    if (text_equals(type, "status")) {
        if (frame_flag(request, "person"))
            session_note_look(session);
        reply_json(peer, status_of(session));
    } else if (text_equals(type, "stop")) {
        stop(caller, request);
    } else if (text_equals(type, "cancel")) {
        session_cancel(session, caller->name);
    } else if (text_equals(type, "input")) {
        session_send_input(session, caller->name,
                           frame_flag(request, "eof") ? NULL : request->body);
    } else if (frame_integer(request, "protocol") != SESSION_PROTOCOL) {
        AUTO(cellkeep_error) *error = NULL;
        fail(&error, CELLKEEP_UNAVAILABLE,
             "the session was started by cellkeep %s; use that version, or stop the session",
             cellkeep_version());
        reply_error(peer, error);
    } else if (text_equals(type, "interrupt")) {
        bool was_busy = caller_is_person(caller, request) ? session_interrupt_by_person(session)
                                                          : session_interrupt(session);
        reply_json(peer, json_pack("{sb}", "interrupted", was_busy));
    } else if (text_among(type, OWNER_REQUESTS)) {
        owner_serve(caller, request);
    } else if (text_among(type, WATCHING_REQUESTS)) {
        watching_serve(caller, request);
    } else if (text_equals(type, "can_run")) {
        reply_json(peer, json_boolean(session_can_run(session, request->body)));
    } else if (text_equals(type, "secrets")) {
        /* For a notebook that the caller writes. It could as well have code print them. */
        AUTO_FREE char *secrets = cellkeep_options_secrets(session_options(session));
        reply_json(peer, secrets ? json_read(secrets, strlen(secrets), NULL) : NULL);
    } else if (text_equals(type, "export")) {
        caller->is_exporting = true;
        caller->export_offset = 0;
        caller->export_end = session_record(session)->size;
    } else {
        queued_submit(caller, request);
    }
}

void caller_read(struct caller *caller)
{
    peer_fill(&caller->peer);
    for (struct socket_frame request = {0}; peer_take(&caller->peer, &request);
         frame_free(&request))
        if (caller->close_at == NEVER && !caller->is_exporting)
            serve_request(caller, &request);
}

static void continue_export(struct caller *caller)
{
    const struct record *record = session_record(caller->session);
    struct peer *peer = &caller->peer;
    session_touch(caller->session);
    AUTO_BUFFER storage = BUFFER(caller->export_end);
    while (caller->export_offset < caller->export_end && peer->out.backlog < EXPORT_BACKLOG) {
        struct record_entry entry;
        if (!record_read(record, &caller->export_offset, &storage, &entry)) {
            peer->broken = true;
            return;
        }
        reply_entry(peer, &entry);
    }
    if (caller->export_offset == caller->export_end) {
        caller->is_exporting = false;
        reply_json(peer, json_pack("{sb}", "complete", !record->incomplete));
    }
}

bool caller_advance(struct caller *caller, int64_t *wake)
{
    struct peer *peer = &caller->peer;
    if (caller->is_exporting && !caller->has_left && !peer->out.backlog)
        continue_export(caller);
    peer_flush(peer);
    if (!caller->has_left && (peer->ended || peer->broken))
        leave(caller);
    if (caller->has_left)
        return caller->unfinished > 0;
    if (caller->close_at < *wake)
        *wake = caller->close_at;
    return caller->close_at == NEVER || (peer->out.backlog && clock_now() < caller->close_at);
}

/* The session may have been ending already, for a signal. Then nothing could keep it. */
static void reply_to_stop(struct caller *caller)
{
    AUTO(cellkeep_error) *error = NULL;
    if (session_check_saved(caller->session, &error) == CELLKEEP_OK)
        reply_json(&caller->peer, json_pack("{sb}", "stopped", true));
    else
        reply_error(&caller->peer, error);
}

void caller_dismiss(struct caller *caller)
{
    if (caller->close_at != NEVER)
        return;
    if (caller->awaits_stop)
        session_tell_of_store(caller->session, &caller->discarded);
    reply_notices(&caller->peer, buffer_text(&caller->discarded));
    if (caller->awaits_stop)
        reply_to_stop(caller);
    caller->is_exporting = false;
    caller->close_at = clock_now() + TIME_TO_READ_THE_REST;
}

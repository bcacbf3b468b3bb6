#include "servers/socket/watching.h"

#include "servers/socket/replies.h"
#include "sessions/person.h"
#include "sessions/scene.h"
#include "support/handles.h"
#include "support/text.h"

static json_t *look(struct session *session, const struct socket_frame *request)
{
    struct scene_seen seen = {
        .epoch = frame_integer(request, "epoch"),
        .entries = frame_integer(request, "entries"),
        .text_version = frame_integer(request, "text_version"),
        .displays_version = frame_integer(request, "displays_version"),
    };
    session_note_look(session);
    return session_look(session, &seen);
}

static json_t *hold(struct session *session, const struct socket_frame *request)
{
    if (json_object_get(request->header, "let_go"))
        return json_pack("{sb}", "let_go",
                         session_let_go(session, (size_t)frame_integer(request, "let_go")));
    session_hold(session, frame_flag(request, "on"));
    return json_pack("{sb}", "hold", session_is_held(session));
}

void watching_serve(struct caller *caller, const struct socket_frame *request)
{
    struct session *session = caller->session;
    json_t *answer = NULL;
    if (text_equals(request->type, "look"))
        answer = look(session, request);
    else if (text_equals(request->type, "hold"))
        answer = hold(session, request);
    else
        answer = session_look_at_entry(session, frame_integer(request, "epoch"),
                                       (size_t)frame_integer(request, "number"));
    AUTO(cellkeep_error) *error = NULL;
    if (answer) {
        reply_json(&caller->peer, answer);
    } else {
        fail(&error, CELLKEEP_INVALID, "the session's record has no such entry");
        reply_error(&caller->peer, error);
    }
}

#include "servers/mcp/sessions.h"

#include "servers/mcp/answers.h"
#include "support/handles.h"
#include "support/text.h"

static struct mcp_session *find_or_open(struct sessions *sessions, enum tool tool, const char *name,
                                        cellkeep_error **error)
{
    AUTO_BUFFER names = BUFFER(MIB);
    for (size_t i = 0; i < sessions->count; i++) {
        const char *other = mcp_session_name(sessions->all[i]);
        if (text_equals(other, name))
            return sessions->all[i];
        buffer_printf(&names, "%s'%s'", i ? ", " : "", other);
    }
    /* A mistyped name must not pass for an empty session. */
    if (tool != TOOL_EXECUTE && !text_equals(name, DEFAULT_SESSION))
        return fail(error, CELLKEEP_INVALID,
                    "there is no session '%s'; execute starts one. Open now: %s", name,
                    names.size ? names.data : "none"),
               NULL;
    if (sessions->count == sessions->limit)
        return fail(error, CELLKEEP_BUSY,
                    "this server's limit on sessions is %zu; use or close one that is open: %s",
                    sessions->limit, buffer_text(&names)),
               NULL;
    struct mcp_session *session = mcp_session_new(sessions->options, sessions->pool, name, error);
    if (session)
        sessions->all[sessions->count++] = session;
    return session;
}

void sessions_call(struct sessions *sessions, struct request *request, enum tool tool,
                   json_t *arguments)
{
    AUTO(cellkeep_error) *error = NULL;
    AUTO(call) *call = call_new(sessions->options, tool, arguments, &error);
    const char *name = json_text_or(arguments, "session", DEFAULT_SESSION);
    struct mcp_session *session = call ? find_or_open(sessions, tool, name, &error) : NULL;
    if (session && mcp_session_check_room(session, &error) == CELLKEEP_OK) {
        call->request = *request;
        mcp_session_add(session, TAKE(call));
    } else {
        request_reply(request, answer_error(error));
    }
}

void sessions_cancel(struct sessions *sessions, const json_t *id)
{
    for (size_t i = 0; i < sessions->count; i++)
        mcp_session_cancel(sessions->all[i], id);
}

int64_t sessions_advance(struct sessions *sessions)
{
    int64_t due = NEVER;
    size_t kept = 0;
    for (size_t i = 0; i < sessions->count; i++) {
        struct mcp_session *session = sessions->all[i];
        int64_t own = mcp_session_advance(session);
        due = own < due ? own : due;
        if (mcp_session_is_vacant(session))
            mcp_session_free(session);
        else
            sessions->all[kept++] = session;
    }
    sessions->count = kept;
    return due;
}

void sessions_close(struct sessions *sessions)
{
    for (size_t i = 0; i < sessions->count; i++)
        mcp_session_begin_stop(sessions->all[i]);
    while (sessions->count)
        mcp_session_free(sessions->all[--sessions->count]);
}

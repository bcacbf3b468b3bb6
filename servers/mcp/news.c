#include "servers/mcp/news.h"

#include "servers/mcp/remarks.h"
#include "sessions/person.h"
#include "sessions/work_dir.h"
#include "support/text.h"

#define MAX_CANCELLED (8 * KIB)

struct news {
    bool told_of_start;
    bool told_of_work_dir;
    struct buffer cancelled;
    json_t *heard_warnings;
};

/* NULL when out of memory. */
static struct news *news_of(struct session *session)
{
    struct news *news = session_data(session);
    if (!news && (news = malloc(sizeof *news))) {
        *news = (struct news){.cancelled = BUFFER(MAX_CANCELLED), .heard_warnings = json_object()};
        session_set_data(session, news);
    }
    return news;
}

void news_free(void *data)
{
    struct news *news = data;
    if (!news)
        return;
    buffer_free(&news->cancelled);
    json_decref(news->heard_warnings);
    free(news);
}

json_t *news_heard_warnings(struct session *session)
{
    struct news *news = news_of(session);
    return news ? news->heard_warnings : NULL;
}

void news_clear(struct session *session)
{
    news_free(session_data(session));
    session_set_data(session, NULL);
}

void news_pass_over_start(struct session *session)
{
    struct news *news = news_of(session);
    if (news)
        news->told_of_start = news->told_of_work_dir = true;
}

void news_add_cancelled(struct session *session, enum tool tool, const char *what_became)
{
    struct news *news = news_of(session);
    AUTO_FREE char *sentence =
        text_format(" Before this call, a cancelled %s: %s%s", tool_name(tool), what_became,
                    text_ends(what_became, ".") ? "" : ".");
    if (!news || !sentence || text_ends(buffer_text(&news->cancelled), sentence))
        return;
    buffer_keep_tail(&news->cancelled, sentence, strlen(sentence));
    while (text_is_continuation(*buffer_text(&news->cancelled)))
        buffer_drop_front(&news->cancelled, 1);
}

static void tell_of_start(struct session *session, const struct request *request,
                          struct buffer *remarks)
{
    AUTO_BUFFER failure = BUFFER(MIB);
    session_tell_of_store(session, &failure);
    remarks_add(remarks, "%s", buffer_text(&failure));
    if (session_was_resumed(session)) {
        remarks_add(remarks, "resumed the saved session '%s'", session_name(session));
        return;
    }
    AUTO_BUFFER others = BUFFER(MIB);
    session_list_others(session, &others);
    remarks_add(remarks,
                others.size ? "began the new session '%s' (also open: %s)"
                            : "began the new session '%s'%s",
                session_name(session), buffer_text(&others));
    if (tools_want_names(session_settings(session), request->shares_default) &&
        text_equals(session_name(session), DEFAULT_SESSION))
        remarks_add(remarks, "other conversations may share it, so name a session of your own");
}

void news_tell(struct session *session, const struct request *request, struct buffer *remarks)
{
    struct news *news = news_of(session);
    if (!news || !session_is_started(session))
        return;
    const struct session_settings *settings = session_settings(session);
    if (!news->told_of_start) {
        tell_of_start(session, request, remarks);
        if (settings->work_dir_note && work_dir_is_temporary(settings->options))
            remarks_add(remarks, "%s", settings->work_dir_note);
    }
    news->told_of_start = true;
    const char *cancelled = buffer_text(&news->cancelled);
    remarks_add(remarks, "%s", cancelled + strspn(cancelled, " "));
    buffer_free(&news->cancelled);
    AUTO_BUFFER deeds = BUFFER(MIB);
    session_tell_of_person(session, &deeds);
    remarks_add(remarks, "%s", buffer_text(&deeds));
}

void news_tell_of_work_dir(struct session *session, bool repeats, struct buffer *remarks)
{
    struct news *news = news_of(session);
    if (!news || (news->told_of_work_dir && !repeats) || session_settings(session)->store.dir ||
        !work_dir_is_temporary(session_settings(session)->options))
        return;
    news->told_of_work_dir = true;
    remarks_add(remarks, "the work directory is temporary, so its files go when the session ends "
                         "(the server's " KEEPS_FILES ")");
}

/* What a model has yet to hear of a session. It is the session's data, and only for handlers. */
#pragma once

#include "servers/mcp/request.h"
#include "servers/mcp/tools.h"
#include "sessions/sessions.h"

/* Keeps what became of a call that was cancelled, and so gets no answer. */
void news_add_cancelled(struct session *session, enum tool tool, const char *what_became);
/* Remarks that the session is new, and on cancelled calls; each is told once. */
void news_tell(struct session *session, const struct request *request, struct buffer *remarks);
/* For a call that has written files. Remarks that they will not last, once, or again if `repeats`.
 */
void news_tell_of_work_dir(struct session *session, bool repeats, struct buffer *remarks);
/* Lends the set for warnings_fold; NULL when out of memory. */
json_t *news_heard_warnings(struct session *session);
/* After a close, since the calls behind it get a fresh session. */
void news_clear(struct session *session);
/* For the sessions' on_ended. */
void news_free(void *data);
/* For a fork, of which the call that makes it says all. */
void news_pass_over_start(struct session *session);

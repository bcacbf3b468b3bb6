/* export_notebook is an export and then a put, which obeys the rules of the work directory. */
#pragma once

#include "servers/mcp/files.h"
#include "sessions/sessions.h"

/* Before each of the two. */
cellkeep_status export_prepare(struct call *call, struct session *session, const json_t *arguments,
                               struct file_copy *copy, cellkeep_error **error);
/* `export` is the answer to the first; NULL if a cancel came between them. */
json_t *export_answer(const struct call *call, struct session *session, const json_t *export,
                      struct buffer *remarks);

/* One executor and the calls that wait for it, which it serves in order. It starts with its first
 * call. */
#pragma once

#include "servers/mcp/call.h"

/* Takes its executor from `pool`, which may be NULL, if one is ready there. */
struct mcp_session *mcp_session_new(const cellkeep_options *options, cellkeep_pool *pool,
                                    const char *name, cellkeep_error **error);
/* Blocks while it stops. */
void mcp_session_free(struct mcp_session *session);
void mcp_session_begin_stop(struct mcp_session *session);

const char *mcp_session_name(const struct mcp_session *session);
int mcp_session_fd(const struct mcp_session *session);
/* Whether it has neither started nor any call to start for. */
bool mcp_session_is_vacant(const struct mcp_session *session);

cellkeep_status mcp_session_check_room(const struct mcp_session *session, cellkeep_error **error);
/* Takes the call over. */
void mcp_session_add(struct mcp_session *session, struct call *call);
void mcp_session_cancel(struct mcp_session *session, const json_t *id);
/* Returns when a progress notification is next due. */
int64_t mcp_session_advance(struct mcp_session *session);

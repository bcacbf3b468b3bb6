/* The Model Context Protocol on stdin and stdout. */
#pragma once

#include "sessions/sessions.h"

/* Serves until the input ends, the output fails, or `stop_fd` is readable. Then stops the sessions,
 * which must have been made with mcp_session_settings. */
cellkeep_status mcp_serve_stdio(struct sessions *sessions, int stop_fd, cellkeep_error **error);

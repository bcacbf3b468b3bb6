/* The options that a client may choose for its session. Where code runs, and what it can reach, is
 * for the server alone to say. */
#pragma once

#include "sessions/sessions.h"

/* `choices` has a list of texts for each option's name, as on the command line. */
cellkeep_status choices_apply(json_t *choices, const struct session_settings *settings,
                              cellkeep_options *options, cellkeep_error **error);
/* Whether a session with the server's own options would do. */
bool choices_change_nothing(const json_t *choices, const struct session_settings *settings);
/* A block outlasts its connection, so it may take as long as one in the background. That much is
 * put in the place of 0. */
cellkeep_status choices_limit_timeout(double *seconds, const struct session_settings *settings,
                                      cellkeep_error **error);

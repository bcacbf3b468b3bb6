/* Going back to past steps, and what the model was at each. */
#pragma once

#include "tests/harness/session.h"

/* After the model has taken a result in. */
void jumps_note_step(const cellkeep_result *result);
/* The steps that the session holds, other than step 0. */
json_t *jumps_held_steps(void);

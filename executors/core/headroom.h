/* Whether one more session would leave those that are running enough to go on with. */
#pragma once

#include "cellkeep.h"

/* Fails with the name of what is short. */
cellkeep_status headroom_check(const cellkeep_options *options, cellkeep_error **error);

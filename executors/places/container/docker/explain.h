/* Saying why an engine gave no answer. */
#pragma once

#include "executors/places/container/docker/dial.h"

/* `code` is that of the dial's latest request. The connection is of no use afterwards. */
cellkeep_status explain_no_answer(struct dial *dial, CURLcode code, cellkeep_error **error);

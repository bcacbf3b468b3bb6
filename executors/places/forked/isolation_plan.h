/* What the maker of an isolated place's namespaces is told; see stream/isolation_messages.h. */
#pragma once

#include "executors/places/internal.h"

/* Writes it to `file`; false with errno. The place must have its folders. Without a source, it is a
 * fork on the host that is started again. */
bool isolation_plan_write(int file, const struct place *place, const struct place *source);

/* The place's files, for a library that cannot reach them. */
#pragma once

#include "stream/protocol.h"

/* Takes any packet on files or their changes. */
void workspace_serve(const struct packet *packet);
/* Does a little of the search for changed files. True while there is more. */
bool workspace_advance(void);
/* Removes what was not to outlast the supervisor. */
void workspace_close(void);

/* Brings what an undo has displaced in a place to the caller's machine, where it outlives both. */
#pragma once

#include "executors/workspace/transfer.h"

/* Work for a transfer whose two work directories are that folder, here and there. */
cellkeep_status fetch_displaced(struct transfer *transfer, cellkeep_error **error);

/* What the caller can ask for by name, as work for transfers. */
#pragma once

#include "executors/workspace/transfer.h"
#include "executors/workspace/workspace.h"

cellkeep_status order_put(struct transfer *transfer, cellkeep_error **error);
cellkeep_status order_get(struct transfer *transfer, cellkeep_error **error);
cellkeep_status order_list(struct transfer *transfer, cellkeep_error **error);

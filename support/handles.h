/* AUTO() for the public handles. */
#pragma once

#include "cellkeep.h"
#include "support/cleanup.h"

DEFINE_CLEANUP(cellkeep_error)
DEFINE_CLEANUP(cellkeep_options)
DEFINE_CLEANUP(cellkeep_block)
DEFINE_CLEANUP(cellkeep_result)
DEFINE_CLEANUP(cellkeep_event)
DEFINE_CLEANUP(cellkeep_executor)
DEFINE_CLEANUP(cellkeep_pool)
DEFINE_CLEANUP(cellkeep_document)
DEFINE_CLEANUP(cellkeep_notebook)

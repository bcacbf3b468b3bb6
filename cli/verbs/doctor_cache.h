/* The cache of outputs, where displays and overlong text are saved without --output-dir. */
#pragma once

#include "support/error.h"

#include <jansson.h>

/* Reads the value of --prune-outputs. NULL gives a negative number, for no pruning. */
cellkeep_status cache_read_days(const char *text, double *days, cellkeep_error **error);
/* One of doctor's checks. Unless `days` is negative, it first removes the outputs of each run that
 * has ended and has saved nothing for that long. */
json_t *cache_check(double days);

/* The Python that a session uses. */
#pragma once

#include "executors/places/interpreters.h"
#include "executors/places/place.h"

/* Makes `python` the session's: the first that its jobs find on PATH. */
void python_select(struct place *place, const char *python);
/* Selects the best of python_candidates, if there is any. */
void python_select_first(struct place *place, const cellkeep_options *options);

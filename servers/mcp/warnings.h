/* Python gives the same warning again for each block. A model needs its whole text only once. */
#pragma once

#include "support/json.h"

/* Takes out of a block's `text` the warnings that are in the set `heard`, and remarks on them. The
 * others join the set. Only what `outputs` has on stderr is taken for a warning. */
void warnings_fold(struct buffer *text, const json_t *outputs, json_t *heard,
                   struct buffer *remarks);

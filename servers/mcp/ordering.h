/* Which of a client's messages may overtake which, told without parsing either in full. */
#pragma once

#include "support/json.h"

/* The message with its long strings left empty. NULL if it is still large, or is not JSON. */
json_t *ordering_abridge(const char *text, size_t size);
/* Both are abridged, and may be NULL. In doubt, the answer is yes. */
bool ordering_must_follow(const json_t *later, const json_t *earlier);

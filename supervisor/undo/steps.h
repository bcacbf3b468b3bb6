/* The marks of past steps. They give way, the oldest first, to all else that needs room. */
#pragma once

#include <stdint.h>

/* Before a step's mark is set. */
void steps_make_way_for_mark(void);
/* Before a file of this size is copied. */
void steps_make_way_for_copy(uint64_t size);
/* After a scan. */
void steps_keep_to_share(void);
void steps_give_up_all(void);

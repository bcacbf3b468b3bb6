#pragma once

#include <stdbool.h>

/* From now on the calling thread cannot make, remove or open for writing any file. */
bool seal_this_thread(void);

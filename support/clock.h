#pragma once

#include <stdint.h>

#define MILLISECOND ((int64_t)1000000)
#define SECOND (1000 * MILLISECOND)
#define NEVER INT64_MAX

/* Monotonic nanoseconds. */
int64_t clock_now(void);
/* NEVER for 0 seconds. */
int64_t clock_after(double seconds);

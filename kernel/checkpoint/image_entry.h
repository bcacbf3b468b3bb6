/* The way into a parked process for image_loader.c, which has made its memory anew. */
#pragma once

#include <setjmp.h>
#include <stddef.h>

/* Set it before image_entry_note, in a frame that lasts. A loaded process comes out there. */
extern jmp_buf image_entry_point;

/* Notes in memory what Linux keeps outside it. `bounds` is a struct prctl_mm_map. Returns the
 * address for the loader to call, or a negated errno. */
long image_entry_note(const void *bounds, size_t size);
/* In a loaded process: removes the loader. Returns the socket on which orders will come. */
int image_entry_finish(void);

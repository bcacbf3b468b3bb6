/* Threads that survive a fork.
 *
 * A signal stops each thread in a handler. Its registers are then in the signal's frame on its own
 * stack, and so part of the memory that a fork copies. In the copy, a new thread takes over the old
 * one's stack and thread-local storage, and returns from that signal. */
#pragma once

#include "kernel/checkpoint/orders.h"

#include <stdbool.h>
#include <stddef.h>

/* Stops all other threads. Returns 0, or a negated errno with none left stopped. */
long threads_stop(void);
/* In a copy that is to be saved: notes what only the processor knows of the main thread. */
void threads_note_main(void);
/* In a process that is made from an image: makes the calling thread the main one that it had. */
void threads_adopt_main(void);
/* In a copy: notes which threads are named by a lock in that memory. */
void threads_find_locks(struct region region);
/* In a copy: starts them again, held back until released or, unless 0, for `milliseconds`. */
long threads_restart(long milliseconds);

/* The part of a checkpoint that Python cannot do: a library that the bundled kernel loads.
 *
 * It links to no libc of its own, so that it loads in any image. While threads are stopped they may
 * hold any lock, malloc's included, so nothing here allocates or calls more than a system call. */
#pragma once

#include "kernel/checkpoint/orders.h"

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CHECKPOINT_DOZING_REGIONS 128
#define CHECKPOINT_DOZING_DESCRIPTORS 15

#pragma GCC visibility push(default)

/* Whether threads can be kept here. Call it once, from the main thread. */
bool checkpoint_prepare(void);
/* Stops the other threads, if `keep_threads`, and takes the front's orders on `socket` (orders.h).
 * Returns false when this process is to go on, and true in a copy of it that has been woken. */
bool checkpoint_pause(int socket, bool keep_threads);
/* For a process with one thread: holds still while the front makes an image of it, taking only
 * ORDER_NOTE_ENTRY on `socket`, and then ends. It returns in each process loaded from that image.
 */
void checkpoint_await_loading(int socket);
/* For a process with one thread: waits for a signal or a descriptor, and meanwhile gives back the
 * pages that it has copied in those private mappings of files. It may return early. */
void checkpoint_doze(const struct region *regions, size_t region_count,
                     const struct pollfd *watched, size_t count);
/* A woken copy's threads are held back until this. */
void checkpoint_release_threads(void);

/* Calls `function` sealed: unable to make, remove or open for writing any file, to make a socket,
 * or to start or signal a program. False if it cannot. */
bool checkpoint_call_sealed(void (*function)(void));
/* Lets held threads run, sealed, but for those listed, as pthread_t. */
void checkpoint_release_threads_sealed(const uintptr_t *listed, size_t count);
/* Ends that: all threads are then held back again, and none is sealed. The list must last till
 * here. */
bool checkpoint_unseal_threads(void);

#pragma GCC visibility pop

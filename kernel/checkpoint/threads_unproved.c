/* On other processors threads are not kept, and the kernel refuses a checkpoint beside them. */
#include "kernel/checkpoint/checkpoint.h"
#include "kernel/checkpoint/threads.h"

#include <errno.h>

bool checkpoint_prepare(void)
{
    return false;
}

long threads_stop(void)
{
    return -ENOSYS;
}

void threads_note_main(void) {}

void threads_adopt_main(void) {}

void threads_find_locks(struct region region)
{
    (void)region;
}

long threads_restart(long milliseconds)
{
    (void)milliseconds;
    return -ENOSYS;
}

void checkpoint_release_threads_sealed(const uintptr_t *listed, size_t count)
{
    (void)listed, (void)count;
}

void checkpoint_release_threads(void) {}

bool checkpoint_unseal_threads(void)
{
    return true;
}

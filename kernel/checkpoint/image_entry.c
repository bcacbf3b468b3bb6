#include "kernel/checkpoint/image_entry.h"

#include "kernel/checkpoint/image_orders.h"
#include "kernel/checkpoint/system.h"
#include "kernel/checkpoint/threads.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

jmp_buf image_entry_point;

static struct {
    struct prctl_mm_map bounds;
    /* As rt_sigaction has them. */
    uint64_t actions[SIGNAL_COUNT][4];
    stack_t signal_stack;
    long umask;
    char name[16];
} noted;

static int order_socket;

/* It runs on the loader's stack. */
static void enter(int socket)
{
    threads_adopt_main();
    CALL(rt_sigprocmask, SIG_SETMASK, &(uint64_t){~0ULL}, NULL, sizeof(uint64_t));
    for (int i = 0; i < SIGNAL_COUNT; i++)
        CALL(rt_sigaction, i + 1, noted.actions[i], NULL, sizeof(uint64_t));
    CALL(sigaltstack, &noted.signal_stack, NULL);
    CALL(umask, noted.umask);
    CALL(prctl, PR_SET_NAME, noted.name);
    /* So that the heap goes on from where it ended. It takes no privilege. */
    long result =
        CALL(prctl, PR_SET_MM, (long)PR_SET_MM_MAP, &noted.bounds, sizeof noted.bounds, 0L);
    if (result < 0)
        CALL(exit_group, -result);
    order_socket = socket;
    _longjmp(image_entry_point, 1);
}

long image_entry_note(const void *bounds, size_t size)
{
    if (size != sizeof noted.bounds)
        return -EINVAL;
    memcpy(&noted.bounds, bounds, size);
    noted.bounds.brk = (uint64_t)CALL(brk, 0L);
    for (int i = 0; i < SIGNAL_COUNT; i++)
        CALL(rt_sigaction, i + 1, NULL, noted.actions[i], sizeof(uint64_t));
    CALL(sigaltstack, NULL, &noted.signal_stack);
    noted.umask = CALL(umask, 0L);
    CALL(umask, noted.umask);
    CALL(prctl, PR_GET_NAME, noted.name);
    threads_note_main();
    return (long)enter;
}

int image_entry_finish(void)
{
    CALL(munmap, LOADER_START, (long)LOADER_SIZE);
    return order_socket;
}

#include "kernel/checkpoint/held_locks.h"

#include "kernel/checkpoint/system.h"

#define PAGE 4096UL
#define PAGES_PER_LOOK 1024

/* The layouts of x86-64, in 32-bit words. */
enum {
    MUTEX_STATE,
    MUTEX_DEPTH,
    MUTEX_OWNER,
    MUTEX_USERS,
    MUTEX_KIND,
    MUTEX_SPINS,
    MUTEX_LIST,
};
enum {
    RWLOCK_READERS,
    RWLOCK_WRITERS,
    RWLOCK_WRITE_PHASE,
    RWLOCK_WRITER_FUTEX,
    RWLOCK_FIRST_PAD,
    RWLOCK_SECOND_PAD,
    RWLOCK_WRITER,
};
#define KIND_RECURSIVE 1
#define KIND_ERROR_CHECKING 2
#define KIND_OPTIONS 0x380U
#define WRITE_LOCKED 3U

static bool is_held_mutex(const uint32_t *mutex)
{
    uint32_t kind = mutex[MUTEX_KIND] & ~KIND_OPTIONS;
    uint32_t state = mutex[MUTEX_STATE], depth = mutex[MUTEX_DEPTH];
    return (state == 1 || state == 2) && mutex[MUTEX_USERS] && !mutex[MUTEX_SPINS] &&
           !mutex[MUTEX_LIST] &&
           ((kind == KIND_RECURSIVE && depth) || (kind == KIND_ERROR_CHECKING && !depth));
}

static bool is_taken(uint32_t futex)
{
    return futex == 1 || futex == 3;
}

static bool is_held_rwlock(const uint32_t *lock)
{
    return (lock[RWLOCK_READERS] & WRITE_LOCKED) == WRITE_LOCKED &&
           is_taken(lock[RWLOCK_WRITE_PHASE]) && is_taken(lock[RWLOCK_WRITER_FUTEX]) &&
           !lock[RWLOCK_FIRST_PAD] && !lock[RWLOCK_SECOND_PAD];
}

void find_held_locks(struct region region, int lowest, int highest, void (*found)(int owner))
{
    const uint32_t *words = as_pointer(region.start);
    size_t count = region.size / sizeof *words, per_page = PAGE / sizeof *words;
    unsigned char resident[PAGES_PER_LOOK];
    for (size_t page = 0; page < region.size / PAGE; page++) {
        size_t left = region.size - page * PAGE, most = PAGES_PER_LOOK * PAGE;
        if (page % PAGES_PER_LOOK == 0 &&
            CALL(mincore, words + page * per_page, left < most ? left : most, resident) < 0)
            return;
        if (!(resident[page % PAGES_PER_LOOK] & 1))
            continue;
        for (size_t at = page * per_page; at < (page + 1) * per_page; at += 2) {
            if (words[at] - (uint32_t)lowest > (uint32_t)(highest - lowest))
                continue;
            bool fits_mutex = at >= MUTEX_OWNER && at - MUTEX_OWNER + MUTEX_LIST < count;
            if ((fits_mutex && is_held_mutex(words + at - MUTEX_OWNER)) ||
                (at >= RWLOCK_WRITER && is_held_rwlock(words + at - RWLOCK_WRITER)))
                found((int)words[at]);
        }
    }
}

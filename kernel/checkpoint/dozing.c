/* Python writes to every object that it uses, if only to count a reference, so a front comes to
 * have its own copy of half the pages of its image. Yet few words on each differ. While it has
 * nothing to do, it keeps just those words and gives the pages back.
 *
 * Meanwhile its memory is as in the image, so nothing may run but this, which has only its stack.
 */
#include "kernel/checkpoint/checkpoint.h"
#include "kernel/checkpoint/system.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/signalfd.h>

#define PAGE 4096UL
#define WORDS (PAGE / sizeof(uint64_t))
#define PAGES_PER_LOOK 256
#define STORAGE_REACH (4 * PAGE)
/* In an entry of /proc/self/pagemap. */
#define IS_PRESENT (1ULL << 63)
#define IS_A_FILES (1ULL << 61)

struct word {
    volatile uint64_t *address;
    uint64_t value;
};

/* A page whose words would take half of one is kept. */
#define MOST_WORDS (PAGE / 2 / sizeof(struct word))

/* Returns the new end of the list. */
static struct word *give_back_page(volatile uint64_t *page, struct word *end)
{
    uint64_t own[WORDS];
    for (size_t i = 0; i < WORDS; i++)
        own[i] = page[i];
    CALL(madvise, page, PAGE, MADV_DONTNEED);
    size_t count = 0;
    for (size_t i = 0; i < WORDS && count < MOST_WORDS; i++)
        if (page[i] != own[i])
            end[count++] = (struct word){&page[i], own[i]};
    if (count < MOST_WORDS)
        return end + count;
    for (size_t i = 0; i < WORDS; i++)
        page[i] = own[i];
    return end;
}

/* Linux writes there, for rseq, and may kill a process that changes what it wrote. */
static bool is_near_thread_storage(uint64_t page)
{
    return page - ((uintptr_t)__builtin_thread_pointer() - STORAGE_REACH) < 2 * STORAGE_REACH;
}

static struct word *give_back_region(struct region region, int pagemap, struct word *end)
{
    uint64_t entries[PAGES_PER_LOOK];
    bool is_stack = (uintptr_t)entries - region.start < region.size;
    for (size_t i = 0; !is_stack && i < region.size / PAGE; i++) {
        uint64_t address = region.start + i * PAGE;
        if (i % PAGES_PER_LOOK == 0 && CALL(pread64, pagemap, entries, sizeof entries,
                                            address / PAGE * sizeof *entries) != sizeof entries)
            break;
        if ((entries[i % PAGES_PER_LOOK] & (IS_PRESENT | IS_A_FILES)) == IS_PRESENT &&
            !is_near_thread_storage(address))
            end = give_back_page(as_pointer(address), end);
    }
    return end;
}

void checkpoint_doze(const struct region *regions, size_t region_count,
                     const struct pollfd *watched, size_t count)
{
    size_t room = 0;
    for (size_t i = 0; i < region_count; i++)
        room += regions[i].size / PAGE * MOST_WORDS * sizeof(struct word);
    /* The arguments may lie in the pages that go. */
    struct region own_regions[CHECKPOINT_DOZING_REGIONS];
    struct pollfd own_watched[1 + CHECKPOINT_DOZING_DESCRIPTORS];
    if (region_count > CHECKPOINT_DOZING_REGIONS || count > CHECKPOINT_DOZING_DESCRIPTORS)
        return;
    for (size_t i = 0; i < region_count; i++)
        own_regions[i] = regions[i];
    for (size_t i = 0; i < count; i++)
        own_watched[1 + i] = watched[i];

    uint64_t all = ~0ULL, mask;
    CALL(rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof mask);
    int signals = (int)CALL(signalfd4, -1, &(uint64_t){~mask}, sizeof mask, SFD_CLOEXEC);
    int pagemap = (int)CALL(openat, AT_FDCWD, "/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    struct word *words =
        mmap(NULL, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (signals >= 0 && pagemap >= 0 && words != MAP_FAILED) {
        CALL(madvise, words, room, MADV_NOHUGEPAGE);
        struct word *end = words;
        for (size_t i = 0; i < region_count; i++)
            end = give_back_region(own_regions[i], pagemap, end);
        own_watched[0] = (struct pollfd){signals, POLLIN};
        CALL(ppoll, own_watched, 1 + count, NULL, NULL, sizeof mask);
        for (const struct word *each = words; each < end; each++)
            *each->address = each->value;
    }
    if (words != MAP_FAILED)
        CALL(munmap, words, room);
    CALL(close, pagemap);
    CALL(close, signals);
    CALL(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

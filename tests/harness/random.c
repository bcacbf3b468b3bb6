#include "tests/harness/random.h"

#include "tests/harness/check.h"

static unsigned short state[3];

void random_seed(uint64_t seed)
{
    /* Spread out, since neighbouring states would begin with like numbers. */
    seed = (seed + 1) * 0x9E3779B97F4A7C15U >> 16;
    for (size_t i = 0; i < COUNT(state); i++)
        state[i] = (unsigned short)(seed >> 16 * i);
}

size_t random_below(size_t limit)
{
    return (size_t)(erand48(state) * (double)limit);
}

const char *random_text(const char *const *pieces, size_t count)
{
    size_t choices = 0;
    while (pieces[choices])
        choices++;
    struct buffer *text = new_buffer();
    while (count--)
        buffer_add(text, pieces[random_below(choices)]);
    return buffer_text(text);
}

void for_seeds(unsigned count, void (*property)(void))
{
    for (unsigned seed = 0; seed < count; seed++) {
        size_t mark = keep_mark();
        test_context("seed %u", seed);
        random_seed(seed);
        property();
        keep_release(mark);
    }
}

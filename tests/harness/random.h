/* Seeded randomness, the same on every machine. */
#pragma once

#include "support/buffer.h"

#include <stdint.h>

void random_seed(uint64_t seed);
/* From 0 to `limit` - 1. */
size_t random_below(size_t limit);
#define RANDOM_ITEM(array) ((array)[random_below(COUNT(array))])
/* `count` pieces, each picked from a list that ends with NULL, joined. */
const char *random_text(const char *const *pieces, size_t count);

/* Checks a property once for each seed, and names the seed in a failure. */
void for_seeds(unsigned count, void (*property)(void));

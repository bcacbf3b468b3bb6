/* How much of something is in use, against a limit. Any thread may take and give. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

struct quota {
    size_t limit;
    atomic_size_t used;
};

/* False, with nothing taken, if there is not that much left. */
static inline bool quota_take(struct quota *quota, size_t amount)
{
    size_t used = quota->used;
    while (amount <= quota->limit - used)
        if (atomic_compare_exchange_weak(&quota->used, &used, used + amount))
            return true;
    return false;
}

static inline void quota_give(struct quota *quota, size_t amount)
{
    quota->used -= amount;
}

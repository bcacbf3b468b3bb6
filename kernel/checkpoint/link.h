/* The packets of orders.h. */
#pragma once

#include "kernel/checkpoint/orders.h"

#include <stddef.h>

struct received_order {
    struct order order;
    /* -1 if none came. */
    int descriptor;
    /* Valid until the next order. */
    const void *payload;
    size_t size;
};

/* Returns 0, or a negated errno once the front has let go. */
long link_receive(int link, struct received_order *received);
long link_answer(int link, int64_t value, const int *descriptors, size_t count);
void link_send_descriptor_table(int link);

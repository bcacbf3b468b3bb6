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
long order_socket_receive(int socket, struct received_order *received);
long order_socket_answer(int socket, int64_t value, const int *descriptors, size_t count);
void order_socket_send_descriptor_table(int socket);

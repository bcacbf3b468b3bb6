/* Making a copy of a paused process inside an isolated fork's namespaces. */
#pragma once

#include "kernel/checkpoint/order_socket.h"

#include <stdbool.h>

/* Carries out ORDER_ENTER with `fork_so`, and returns as that does: in both processes. */
long entering_fork(const struct received_order *received, long (*fork_so)(bool as_child));

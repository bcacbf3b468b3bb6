#pragma once

#include <stdbool.h>

/* Enters a new user namespace, in which this process keeps its ids. `self` is its folder in a
 * /proc. A failure can leave it there with no ids. */
bool user_namespace_enter(int self);

/* glibc's recursive and error-checking mutexes, and its write locks, record their owner's id. */
#pragma once

#include "kernel/checkpoint/orders.h"

/* Calls `found` with the owner of each such lock that is held in the region's resident pages, among
 * ids from `lowest` to `highest`. Other data can look like a lock, so never write to one. */
void find_held_locks(struct region region, int lowest, int highest, void (*found)(int owner));

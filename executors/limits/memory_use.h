/* How much memory a place holds that Linux could not simply take back. */
#pragma once

#include "executors/limits/process_list.h"

/* In bytes: what its processes have written to, each page once however many share it, and its files
 * in memory. Address space that is only reserved, and the cache of files on disk, are left out.
 * Each process gets its own part as its weight. */
int64_t memory_use_measure(struct process_list *list);

/* How much this process and its children may use, and how much of that is left. */
#pragma once

#include <stddef.h>

/* The lowest of the limits, and the least that is left under any of them. */
struct room {
    size_t limit, free;
};

/* In bytes. */
struct room room_in_machines_memory(void);
/* The same, within this process's control groups. */
struct room room_in_memory(void);
/* For processes and threads together. */
struct room room_for_tasks(void);
struct room room_for_descriptors(void);

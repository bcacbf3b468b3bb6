#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SIGNAL_COUNT 64

/* A system call's result, or its negated errno. libc's wrappers differ from image to image. */
#define CALL(name, ...) or_errno(syscall(SYS_##name, ##__VA_ARGS__))

static inline long or_errno(long result)
{
    return result == -1 ? -errno : result;
}

static inline void *as_pointer(uint64_t address)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the front read it in /proc
    return (void *)(uintptr_t)address;
}

/* Visits each numbered entry of a folder in /proc. `listing` is the descriptor that reads it. */
long for_each_number(const char *folder, void (*visit)(int number, int listing, void *data),
                     void *data);

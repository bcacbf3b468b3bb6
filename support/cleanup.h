/* Scope-bound ownership. */
#pragma once

#include <stdlib.h>
#include <unistd.h>

#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(free_pointer)
#define AUTO_CLOSE CLEANUP(close_descriptor)
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Moves a pointer out of a variable that would otherwise be cleaned up. */
#define TAKE(variable)                                                                             \
    __extension__({                                                                                \
        __auto_type taken_ = (variable);                                                           \
        (variable) = NULL;                                                                         \
        taken_;                                                                                    \
    })

/* Defines TYPE_cleanup from TYPE_free, for use with AUTO. */
#define DEFINE_CLEANUP(type)                                                                       \
    static inline void type##_cleanup(struct type **object)                                        \
    {                                                                                              \
        type##_free(*object);                                                                      \
    }
#define AUTO(type) CLEANUP(type##_cleanup) struct type

static inline void free_pointer(void *pointer)
{
    free(*(void **)pointer);
}

static inline void close_descriptor(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static inline int take_descriptor(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

#pragma once

#include "support/cleanup.h"

#include <pthread.h>

/* Holds a mutex until the end of the scope. */
#define LOCK_SCOPE(mutex) CLEANUP(lock_release) pthread_mutex_t *locked_ = lock_take(mutex)

static inline pthread_mutex_t *lock_take(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void lock_release(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

#pragma once

#include <pthread.h>
#include <stdbool.h>

/* Starts a thread that takes none of the program's signals. False, with errno, on failure. */
bool thread_start(pthread_t *thread, void *(*run)(void *), void *data);

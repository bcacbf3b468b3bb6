/* Lines for the user, on their way from the thread that opens a place to the executor's events. */
#pragma once

#include "executors/model/event.h"
#include "support/loop.h"

#include <jansson.h>
#include <pthread.h>

struct progress_queue {
    struct loop *loop;
    pthread_mutex_t lock;
    json_t *lines;
};

struct progress_queue progress_queue_new(struct loop *loop);
/* From any thread; it suits a struct audience. Lines are dropped while very many wait. */
void progress_queue_add(void *queue, const char *line);
void progress_queue_pass_on(struct progress_queue *queue, struct events *events);
void progress_queue_free(struct progress_queue *queue);

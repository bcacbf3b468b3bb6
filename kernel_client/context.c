#include "kernel_client/context.h"

#include "support/cleanup.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <zmq.h>

#define MAX_SOCKETS 16384
#define DESCRIPTORS_TO_START 8

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct context *shared;

/* libzmq aborts if it cannot get descriptors for its threads, so see first that there are some. */
static bool has_spare_descriptors(void)
{
    int spare[DESCRIPTORS_TO_START], count = 0;
    while (count < DESCRIPTORS_TO_START && (spare[count] = open("/", O_PATH | O_CLOEXEC)) >= 0)
        count++;
    for (int i = 0; i < count; i++)
        close(spare[i]);
    return count == DESCRIPTORS_TO_START;
}

static struct context *context_new(void)
{
    AUTO_FREE struct context *context = calloc(1, sizeof *context);
    if (!context || !has_spare_descriptors() || !(context->zmq = zmq_ctx_new()))
        return NULL;
    zmq_ctx_set(context->zmq, ZMQ_MAX_SOCKETS, MAX_SOCKETS);
    context->pid = getpid();
    return TAKE(context);
}

struct context *context_acquire(void)
{
    pthread_mutex_lock(&lock);
    if (!shared || shared->pid != getpid())
        shared = context_new();
    struct context *context = shared;
    if (context)
        context->users++;
    pthread_mutex_unlock(&lock);
    return context;
}

void context_release(struct context *context)
{
    if (!context)
        return;
    pthread_mutex_lock(&lock);
    /* Under the lock: libzmq's libraries have global state, which a new context would set up. */
    if (--context->users == 0) {
        if (context == shared)
            shared = NULL;
        while (context->pid == getpid() && zmq_ctx_term(context->zmq) < 0 && errno == EINTR)
            continue;
        free(context);
    }
    pthread_mutex_unlock(&lock);
}

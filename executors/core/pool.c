/* Executors kept warm. One thread makes them: with the bundled kernel on the host by forking a
 * template that has run the preload code, and otherwise by starting each. */
#include "executors/core/operations/shared.h"

#include "support/handles.h"
#include "support/text.h"
#include "support/thread.h"

#include <sys/eventfd.h>
#include <time.h>

#define MAX_POOL_SIZE 1024

struct cellkeep_pool {
    cellkeep_options *options;
    pthread_t thread;
    /* The thread's alone. */
    cellkeep_executor *template;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    /* Readable while a take would not wait. */
    int fd;
    bool closing;
    /* The executor that the thread is waiting for, to be cancelled when the pool is freed. */
    cellkeep_executor *awaited;
    /* After a failure the thread rests until a taker has been told. */
    cellkeep_error *error;
    size_t size;
    size_t count;
    cellkeep_executor *ready[];
};

static void announce(cellkeep_pool *pool)
{
    if (pool->count || pool->error || pool->closing)
        eventfd_write(pool->fd, 1);
    else
        eventfd_read(pool->fd, &(eventfd_t){0});
    pthread_cond_broadcast(&pool->changed);
}

static void set_awaited(cellkeep_pool *pool, cellkeep_executor *executor)
{
    pthread_mutex_lock(&pool->lock);
    pool->awaited = executor;
    if (executor && pool->closing)
        cellkeep_executor_cancel(executor);
    pthread_mutex_unlock(&pool->lock);
}

static cellkeep_event *await(cellkeep_pool *pool, cellkeep_executor *executor)
{
    set_awaited(pool, executor);
    cellkeep_event *done = cellkeep_executor_wait(executor);
    set_awaited(pool, NULL);
    return done;
}

static cellkeep_executor *start_one(cellkeep_pool *pool, cellkeep_error **error)
{
    AUTO(cellkeep_executor) *executor = cellkeep_executor_new(pool->options, error);
    if (!executor || cellkeep_executor_begin_start(executor, error) != CELLKEEP_OK)
        return NULL;
    AUTO(cellkeep_event) *done = await(pool, executor);
    if (done->error)
        return fail_with(error, &done->error), NULL;
    return TAKE(executor);
}

static void tell_of_failed_fork(cellkeep_executor *executor, const cellkeep_error *error)
{
    AUTO_FREE char *line =
        text_format("The pool started this session by itself, since it could not be forked: %s",
                    cellkeep_error_message(error));
    if (line)
        events_add(&executor->events, CELLKEEP_EVENT_PROGRESS, line, strlen(line));
}

/* A template that gives no fork has run nothing but the preload code, and is handed out itself. The
 * next one is tried again, which costs little beside its start. */
static cellkeep_executor *make_one(cellkeep_pool *pool, cellkeep_error **error)
{
    if (!pool->template && !(pool->template = start_one(pool, error)))
        return NULL;
    if (fork_begin(pool->template, true, NULL) != CELLKEEP_OK)
        return TAKE(pool->template);
    AUTO(cellkeep_event) *done = await(pool, pool->template);
    if (done->executor)
        return TAKE(done->executor);
    tell_of_failed_fork(pool->template, done->error);
    return TAKE(pool->template);
}

static void *refill(void *data)
{
    cellkeep_pool *pool = data;
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        if (pool->count == pool->size || pool->error) {
            pthread_cond_wait(&pool->changed, &pool->lock);
            continue;
        }
        pthread_mutex_unlock(&pool->lock);
        cellkeep_error *error = NULL;
        cellkeep_executor *executor = make_one(pool, &error);
        pthread_mutex_lock(&pool->lock);
        if (executor)
            pool->ready[pool->count++] = executor;
        pool->error = error;
        announce(pool);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static cellkeep_status check(const cellkeep_options *options, size_t size, cellkeep_error **error)
{
    if (size < 1 || size > MAX_POOL_SIZE)
        return fail(error, CELLKEEP_INVALID, "a pool holds 1 to %d executors, not %zu",
                    MAX_POOL_SIZE, size);
    if (cellkeep_options_is_set(options, CELLKEEP_OPTION_CONTAINER_NAME) ||
        cellkeep_options_is_set(options, CELLKEEP_OPTION_CONNECTION_FILE))
        return fail(error, CELLKEEP_INVALID,
                    "a pool's executors cannot share a container name or a connection file");
    cellkeep_error *fault = NULL;
    cellkeep_executor_free(cellkeep_executor_new(options, &fault));
    return fault ? fail_with(error, &fault) : CELLKEEP_OK;
}

cellkeep_pool *cellkeep_pool_new(const cellkeep_options *options, size_t size,
                                 cellkeep_error **error)
{
    if (check(options, size, error) != CELLKEEP_OK)
        return NULL;
    AUTO(cellkeep_options) *own = cellkeep_options_copy(options);
    AUTO_FREE cellkeep_pool *pool = calloc(1, sizeof *pool + size * sizeof(cellkeep_executor *));
    if (!own || !pool ||
        cellkeep_options_set_flag(own, CELLKEEP_OPTION_TEMPORARY_WORK_DIR, true, NULL))
        return fail_memory(error), NULL;
    AUTO_CLOSE int fd = pool->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    pool->options = own;
    pool->size = size;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->changed, NULL);
    if (fd < 0 || !thread_start(&pool->thread, refill, pool))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot start the pool"), NULL;
    take_descriptor(&fd);
    own = NULL;
    return TAKE(pool);
}

void cellkeep_pool_free(cellkeep_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    if (pool->awaited)
        cellkeep_executor_cancel(pool->awaited);
    announce(pool);
    pthread_mutex_unlock(&pool->lock);
    pthread_join(pool->thread, NULL);
    for (size_t i = 0; i < pool->count; i++)
        cellkeep_executor_begin_stop(pool->ready[i], NULL);
    for (size_t i = 0; i < pool->count; i++)
        cellkeep_executor_free(pool->ready[i]);
    cellkeep_executor_free(pool->template);
    cellkeep_error_free(pool->error);
    cellkeep_options_free(pool->options);
    close(pool->fd);
    pthread_cond_destroy(&pool->changed);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

int cellkeep_pool_fd(const cellkeep_pool *pool)
{
    return pool->fd;
}

size_t cellkeep_pool_ready(cellkeep_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    size_t count = pool->count;
    pthread_mutex_unlock(&pool->lock);
    return count;
}

cellkeep_executor *cellkeep_pool_take(cellkeep_pool *pool, double seconds, cellkeep_error **error)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    int64_t wait = seconds >= 0 && seconds < 1e9 ? (int64_t)(seconds * 1e9) : 1000000000 * SECOND;
    wait += until.tv_nsec;
    until = (struct timespec){until.tv_sec + wait / SECOND, wait % SECOND};

    pthread_mutex_lock(&pool->lock);
    while (!pool->count && !pool->error &&
           pthread_cond_timedwait(&pool->changed, &pool->lock, &until) == 0)
        continue;
    cellkeep_executor *executor = pool->count ? pool->ready[--pool->count] : NULL;
    if (!executor && pool->error)
        fail_with(error, &pool->error);
    else if (!executor)
        fail(error, CELLKEEP_BUSY, "no executor of the pool was ready within %g s", seconds);
    announce(pool);
    pthread_mutex_unlock(&pool->lock);
    return executor;
}

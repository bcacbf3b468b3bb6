/* Executors kept warm. One thread makes them from a template that has run the preload code: by
 * forking it where that can be done, else from its image, and else by starting each. Or the
 * template is the caller's own executor, and each is an isolated fork of that. */
#include "executors/core/operations/shared.h"

#include "executors/core/headroom.h"
#include "executors/model/fork_options.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"
#include "support/thread.h"

#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <time.h>

#define MAX_POOL_SIZE 1024

struct cellkeep_pool {
    cellkeep_options *options;
    pthread_t thread;
    /* The thread's alone. */
    cellkeep_executor *template;
    /* Its code could reach the forks that it has given, which are closed to one another. */
    bool has_closed_forks;
    /* The saved template, which has no name; or -1. It is tried for once. */
    int image;
    bool has_tried_image;
    /* The caller's template, or NULL. */
    cellkeep_executor *lent;
    /* Of its next fork. Random ones would repeat among some tens of thousands. */
    uint32_t seed;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    /* Readable while a take would not wait. */
    int fd;
    bool closing;
    /* The executor that the thread is waiting for, to be cancelled when the pool is freed. */
    cellkeep_executor *awaited;
    /* After a failure the thread rests until a taker has been told. */
    cellkeep_error *error;
    /* That failure was for lack of room, which may have passed by now. */
    bool was_short;
    /* Those that were taken and have not stopped. The last of them frees a closed pool. */
    size_t taken;
    size_t stops;
    bool is_closed;
    size_t max_sessions;
    size_t size;
    size_t count;
    cellkeep_executor *ready[];
};

static bool has_answer(const cellkeep_pool *pool)
{
    return (pool->count || pool->error) && pool->taken < pool->max_sessions;
}

static void announce(cellkeep_pool *pool)
{
    if (has_answer(pool) || pool->closing)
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

static cellkeep_status start(cellkeep_pool *pool, cellkeep_executor *executor,
                             cellkeep_error **error)
{
    TRY(cellkeep_executor_begin_start(executor, error));
    AUTO(cellkeep_event) *done = await(pool, executor);
    return done->error ? fail_with(error, &done->error) : CELLKEEP_OK;
}

static cellkeep_executor *start_one(cellkeep_pool *pool, cellkeep_error **error)
{
    AUTO(cellkeep_executor) *executor = cellkeep_executor_new(pool->options, error);
    return executor && start(pool, executor, error) == CELLKEEP_OK ? TAKE(executor) : NULL;
}

static bool lacks_nothing(const json_t *report, const char *lacking_key)
{
    return json_is_true(json_object_get(report, "exact")) &&
           !json_array_size(json_object_get(report, lacking_key));
}

static void save_template(cellkeep_pool *pool)
{
    const char *preload = cellkeep_options_text(pool->options, CELLKEEP_OPTION_PRELOAD);
    /* Where the work directory has another path each time, those that code has kept would be wrong.
     */
    bool is_worth_it = !place_traits(pool->template->place)->has_our_programs && preload &&
                       *preload && executor_has_checkpoints(pool->template) &&
                       !cellkeep_options_flag(pool->options, CELLKEEP_OPTION_PORTABLE) &&
                       !cellkeep_options_is_set(pool->options, CELLKEEP_OPTION_RESUME);
    pool->has_tried_image = true;
    AUTO_FREE char *path = text_format("%s/template", place_private_folder(pool->template->place));
    if (!is_worth_it || !path ||
        cellkeep_executor_begin_save(pool->template, path, true, NULL, 0, NULL) != CELLKEEP_OK)
        return;
    AUTO(cellkeep_event) *done = await(pool, pool->template);
    json_auto_t *report = done->text ? json_read(done->text, done->size, NULL) : NULL;
    if (lacks_nothing(report, "not_saved"))
        pool->image = open(path, O_RDONLY | O_CLOEXEC);
    unlink(path);
}

/* NULL unless it has all that the preload code made. */
static cellkeep_executor *start_from_image(cellkeep_pool *pool)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", pool->image);
    AUTO(cellkeep_executor) *executor = cellkeep_executor_new(pool->options, NULL);
    if (!executor ||
        cellkeep_options_set_text(executor->options, CELLKEEP_OPTION_RESUME, path, NULL))
        return NULL;
    executor->is_warm_start = true;
    if (start(pool, executor, NULL) != CELLKEEP_OK ||
        !lacks_nothing(executor->resumed, "not_restored"))
        return NULL;
    executor->is_warm_start = false;
    json_decref(TAKE(executor->resumed));
    cellkeep_options_set_text(executor->options, CELLKEEP_OPTION_RESUME, NULL, NULL);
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
static cellkeep_executor *make_from_template(cellkeep_pool *pool, cellkeep_error **error)
{
    cellkeep_executor *warm = pool->image >= 0 ? start_from_image(pool) : NULL;
    if (warm)
        return warm;
    close_descriptor(&pool->image);
    if (!pool->template && !(pool->template = start_one(pool, error)))
        return NULL;
    if (fork_begin(pool->template, NULL, true, pool->has_closed_forks ? error : NULL) !=
        CELLKEEP_OK) {
        if (pool->has_closed_forks)
            return NULL;
        if (!pool->has_tried_image)
            save_template(pool);
        return TAKE(pool->template);
    }
    AUTO(cellkeep_event) *done = await(pool, pool->template);
    if (done->executor) {
        pool->has_closed_forks = cellkeep_options_place_is(pool->options, CELLKEEP_PLACE_CLOSED);
        return TAKE(done->executor);
    }
    if (pool->has_closed_forks)
        return fail_with(error, &done->error), NULL;
    tell_of_failed_fork(pool->template, done->error);
    return TAKE(pool->template);
}

/* One that has given closed forks is never handed out, but replaced. If that fails too, the fork's
 * error is the one that names a limit. */
static cellkeep_executor *make_one(cellkeep_pool *pool, cellkeep_error **error)
{
    AUTO(cellkeep_error) *cause = NULL;
    cellkeep_executor *executor = make_from_template(pool, &cause);
    if (!executor && pool->has_closed_forks) {
        cellkeep_executor_free(TAKE(pool->template));
        pool->has_closed_forks = false;
        executor = make_from_template(pool, NULL);
    }
    if (!executor)
        fail_with(error, &cause);
    return executor;
}

/* A lost kernel is replaced by an empty one, of which a fork would be silently wrong. */
static cellkeep_status check_not_lost(const cellkeep_executor *template, cellkeep_error **error)
{
    const struct ending *loss = &template->runner->before;
    if (loss->state != CELLKEEP_STATE_LOST)
        return CELLKEEP_OK;
    return fail(error, CELLKEEP_UNAVAILABLE,
                "the pool's template has lost its state; close the pool, and prepare the template "
                "again. %s",
                loss->cause);
}

static cellkeep_executor *fork_lent(cellkeep_pool *pool, cellkeep_error **error)
{
    cellkeep_fork_options options = {.is_isolated = true, .has_seed = true, .seed = pool->seed++};
    if (check_not_lost(pool->lent, error) != CELLKEEP_OK ||
        cellkeep_executor_begin_fork_with(pool->lent, &options, error) != CELLKEEP_OK)
        return NULL;
    AUTO(cellkeep_event) *done = await(pool, pool->lent);
    if (check_not_lost(pool->lent, error) != CELLKEEP_OK)
        return NULL;
    if (done->error)
        fail_with(error, &done->error);
    return TAKE(done->executor);
}

static void *refill(void *data)
{
    cellkeep_pool *pool = data;
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        if (pool->count == pool->size || pool->count + pool->taken >= pool->max_sessions ||
            pool->error) {
            pthread_cond_wait(&pool->changed, &pool->lock);
            continue;
        }
        /* The first is always tried for, so that a small machine can have one at a time. */
        bool has_others = pool->count || pool->taken;
        size_t stops = pool->stops;
        pthread_mutex_unlock(&pool->lock);
        cellkeep_error *error = NULL;
        bool is_short = has_others && headroom_check(pool->options, &error) != CELLKEEP_OK;
        cellkeep_executor *executor = NULL;
        if (!is_short)
            executor = pool->lent ? fork_lent(pool, &error) : make_one(pool, &error);
        pthread_mutex_lock(&pool->lock);
        if (executor)
            pool->ready[pool->count++] = executor;
        /* One that stopped meanwhile may have made room. */
        if (pool->stops != stops)
            cellkeep_error_free(TAKE(error));
        pool->error = error;
        pool->was_short = is_short;
        announce(pool);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static cellkeep_status check_size(size_t size, cellkeep_error **error)
{
    if (size < 1 || size > MAX_POOL_SIZE)
        return fail(error, CELLKEEP_INVALID, "a pool holds 1 to %d executors, not %zu",
                    MAX_POOL_SIZE, size);
    return CELLKEEP_OK;
}

static cellkeep_status check_options(const cellkeep_options *options, cellkeep_error **error)
{
    if (cellkeep_options_is_set(options, CELLKEEP_OPTION_CONTAINER_NAME) ||
        cellkeep_options_is_set(options, CELLKEEP_OPTION_CONNECTION_FILE))
        return fail(error, CELLKEEP_INVALID,
                    "a pool's executors cannot share a container name or a connection file");
    cellkeep_error *fault = NULL;
    cellkeep_executor_free(cellkeep_executor_new(options, &fault));
    return fault ? fail_with(error, &fault) : CELLKEEP_OK;
}

static cellkeep_status check_template(const cellkeep_executor *executor, cellkeep_error **error)
{
    if (!executor->started)
        return fail(error, CELLKEEP_NOT_STARTED, "the template is not started; start it first");
    if (executor->operation.type)
        return fail(error, CELLKEEP_BUSY, "the template is busy; wait for its operation to end");
    if (!executor_has_checkpoints(executor))
        return fail(error, CELLKEEP_UNSUPPORTED, "a template needs the bundled Python kernel");
    return CELLKEEP_OK;
}

static cellkeep_pool *open_pool(const cellkeep_options *options, size_t size,
                                cellkeep_executor *lent, cellkeep_error **error)
{
    AUTO(cellkeep_options) *own = cellkeep_options_copy(options);
    AUTO_FREE cellkeep_pool *pool = calloc(1, sizeof *pool + size * sizeof(cellkeep_executor *));
    if (!own || !pool ||
        cellkeep_options_set_flag(own, CELLKEEP_OPTION_TEMPORARY_WORK_DIR, true, NULL))
        return fail_memory(error), NULL;
    AUTO_CLOSE int fd = pool->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    pool->options = own;
    pool->size = size;
    pool->max_sessions = SIZE_MAX;
    pool->image = -1;
    pool->lent = lent;
    pool->seed = lent ? randombytes_random() : 0;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->changed, NULL);
    if (fd < 0 || !thread_start(&pool->thread, refill, pool))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot start the pool"), NULL;
    take_descriptor(&fd);
    own = NULL;
    return TAKE(pool);
}

cellkeep_pool *cellkeep_pool_new(const cellkeep_options *options, size_t size,
                                 cellkeep_error **error)
{
    if (check_size(size, error) != CELLKEEP_OK || check_options(options, error) != CELLKEEP_OK)
        return NULL;
    return open_pool(options, size, NULL, error);
}

cellkeep_pool *cellkeep_pool_new_from_template(cellkeep_executor *executor, size_t size,
                                               cellkeep_error **error)
{
    if (check_size(size, error) != CELLKEEP_OK || check_template(executor, error) != CELLKEEP_OK)
        return NULL;
    cellkeep_executor_set_handler(executor, NULL, NULL);
    return open_pool(executor->options, size, executor, error);
}

void cellkeep_pool_set_max_sessions(cellkeep_pool *pool, size_t count)
{
    pthread_mutex_lock(&pool->lock);
    pool->max_sessions = count ? count : SIZE_MAX;
    announce(pool);
    pthread_mutex_unlock(&pool->lock);
}

static void unlock_and_free_if_unused(cellkeep_pool *pool)
{
    bool is_unused = pool->is_closed && !pool->taken;
    pthread_mutex_unlock(&pool->lock);
    if (!is_unused)
        return;
    pthread_cond_destroy(&pool->changed);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

void pool_leave(cellkeep_executor *executor)
{
    cellkeep_pool *pool = TAKE(executor->pool);
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->taken--;
    pool->stops++;
    if (!pool->closing) {
        /* What the last try lacked, such as a namespace, may be free now. */
        cellkeep_error_free(TAKE(pool->error));
        announce(pool);
    }
    unlock_and_free_if_unused(pool);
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
    close_descriptor(&pool->image);
    close(pool->fd);
    pthread_mutex_lock(&pool->lock);
    pool->is_closed = true;
    unlock_and_free_if_unused(pool);
}

int cellkeep_pool_fd(const cellkeep_pool *pool)
{
    return pool->fd;
}

size_t cellkeep_pool_ready(cellkeep_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    size_t count = MIN(pool->count, pool->max_sessions - MIN(pool->taken, pool->max_sessions));
    pthread_mutex_unlock(&pool->lock);
    return count;
}

static cellkeep_executor *hand_out(cellkeep_pool *pool)
{
    cellkeep_executor *executor = pool->ready[--pool->count];
    pool->taken++;
    executor->pool = pool;
    return executor;
}

cellkeep_executor *cellkeep_pool_take(cellkeep_pool *pool, double seconds, cellkeep_error **error)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    int64_t wait = seconds >= 0 && seconds < 1e9 ? (int64_t)(seconds * 1e9) : 1000000000 * SECOND;
    wait += until.tv_nsec;
    until = (struct timespec){until.tv_sec + wait / SECOND, wait % SECOND};

    pthread_mutex_lock(&pool->lock);
    if (pool->error && pool->was_short && headroom_check(pool->options, NULL) == CELLKEEP_OK) {
        cellkeep_error_free(TAKE(pool->error));
        announce(pool);
    }
    while (!has_answer(pool) && pthread_cond_timedwait(&pool->changed, &pool->lock, &until) == 0)
        continue;
    cellkeep_executor *executor = NULL;
    if (pool->taken >= pool->max_sessions)
        fail(error, CELLKEEP_BUSY, "the pool is at its limit of sessions, with %zu taken",
             pool->taken);
    else if (pool->count)
        executor = hand_out(pool);
    else if (pool->error)
        fail_with(error, &pool->error);
    else
        fail(error, CELLKEEP_BUSY, "no executor of the pool was ready within %g s", seconds);
    announce(pool);
    pthread_mutex_unlock(&pool->lock);
    return executor;
}

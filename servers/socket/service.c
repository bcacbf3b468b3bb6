#include "servers/socket/service.h"

#include "servers/socket/caller.h"
#include "support/bell.h"
#include "support/lock.h"
#include "support/thread.h"
#include "support/waiting.h"

#include <errno.h>

#define ACCEPT_PAUSE (100 * MILLISECOND)

struct service {
    struct services *services;
    struct named_listener listener;
    int bell;
    /* NULL if it could not be opened. */
    struct session *session;
    struct caller *callers;
    size_t callers_so_far;
    /* Lack of descriptors stops accepting for a moment. */
    int64_t accept_at;

    /* Held until the thread has all that it needs, and then around the phase. */
    pthread_mutex_t lock;
    enum phase {
        LISTENING,
        NAME_FREED,
        ENDED,
    } phase;
};

static void service_free(struct service *service)
{
    if (!service)
        return;
    session_unref(service->session);
    close_descriptor(&service->listener.fd);
    close_descriptor(&service->bell);
    pthread_mutex_destroy(&service->lock);
    free(service);
}
DEFINE_CLEANUP(service)

static void set_phase(struct service *service, enum phase phase)
{
    LOCK_SCOPE(&service->lock);
    if (service->phase == LISTENING)
        address_release(&service->listener);
    service->phase = phase;
    bell_ring(service->bell);
}

void service_on_name_freed(void *data)
{
    set_phase(data, NAME_FREED);
}

void service_on_ended(void *data)
{
    set_phase(data, ENDED);
}

static enum phase get_phase(struct service *service)
{
    LOCK_SCOPE(&service->lock);
    return service->phase;
}

static struct caller *add_caller(struct service *service, int fd)
{
    struct caller *caller =
        caller_new(service->session, ++service->callers_so_far, fd, service->bell);
    if (caller) {
        caller->next = service->callers;
        service->callers = caller;
    }
    return caller;
}

static void accept_caller(struct service *service)
{
    int fd = address_accept(&service->listener);
    if (fd >= 0)
        add_caller(service, fd);
    else if (errno != EAGAIN && errno != EACCES)
        service->accept_at = clock_now() + ACCEPT_PAUSE;
}

/* Sends what waits, frees the callers that are done, and returns when to look again. */
static int64_t advance_callers(struct service *service, bool has_ended)
{
    int64_t wake = NEVER;
    for (struct caller **at = &service->callers, *caller; (caller = *at);) {
        if (has_ended)
            caller_dismiss(caller);
        if (caller_advance(caller, &wake)) {
            at = &caller->next;
        } else {
            *at = caller->next;
            caller_free(caller);
        }
    }
    return wake;
}

static void watch(struct buffer *sources, struct pollfd source)
{
    buffer_append(sources, &source, sizeof source);
}

static void await_and_read(struct service *service, int64_t wake)
{
    bool is_paused = clock_now() < service->accept_at;
    if (is_paused && service->accept_at < wake)
        wake = service->accept_at;
    AUTO_BUFFER sources = BUFFER(GIB);
    for (struct caller *caller = service->callers; caller; caller = caller->next)
        watch(&sources, caller_source(caller));
    watch(&sources, (struct pollfd){is_paused ? -1 : service->listener.fd, POLLIN});
    watch(&sources, (struct pollfd){service->bell, POLLIN});
    if (sources.failed)
        return;
    struct pollfd *source = (struct pollfd *)sources.data;
    poll_until(source, sources.size / sizeof *source, wake);

    for (struct caller *caller = service->callers; caller; caller = caller->next)
        if (source++->revents & ~POLLOUT)
            caller_read(caller);
    if (source[0].revents)
        accept_caller(service);
    if (source[1].revents)
        bell_clear(service->bell);
}

static void *run(void *data)
{
    struct service *service = data;
    for (;;) {
        enum phase phase = get_phase(service);
        if (phase != LISTENING)
            close_descriptor(&service->listener.fd);
        int64_t wake = advance_callers(service, phase == ENDED);
        if (phase == ENDED && !service->callers)
            break;
        await_and_read(service, wake);
    }
    struct services *services = service->services;
    bool was_counted = service->session;
    service_free(service);
    if (was_counted && --services->count == 0)
        bell_ring(services->all_ended);
    return NULL;
}

/* Returns with the lock held, so that the thread waits for end_opening. It is started first since a
 * session, once open, needs it to the end. */
static struct service *begin_opening(struct services *services, const char *name,
                                     cellkeep_error **error)
{
    AUTO(service) *service = malloc(sizeof *service);
    if (!service) {
        fail_memory(error);
        return NULL;
    }
    *service = (struct service){
        .services = services, .listener.fd = -1, .bell = -1, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (address_listen(name, &service->listener, error) != CELLKEEP_OK)
        return NULL;
    pthread_t thread;
    pthread_mutex_lock(&service->lock);
    if ((service->bell = bell_new()) < 0 || !thread_start(&thread, run, service)) {
        fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot start a thread for the session");
        pthread_mutex_unlock(&service->lock);
        address_release(&service->listener);
        return NULL;
    }
    pthread_detach(thread);
    return TAKE(service);
}

static cellkeep_status end_opening(struct service *service)
{
    bool is_open = service->session;
    if (is_open) {
        service->services->count++;
    } else {
        address_release(&service->listener);
        service->phase = ENDED;
    }
    pthread_mutex_unlock(&service->lock);
    return is_open ? CELLKEEP_OK : CELLKEEP_UNAVAILABLE;
}

cellkeep_status service_open_first(struct services *services, const char *name, int starter_fd,
                                   cellkeep_error **error)
{
    struct service *service = begin_opening(services, name, error);
    if (!service)
        return CELLKEEP_UNAVAILABLE;
    service->session = sessions_open(services->sessions, SOLE_OWNER, name, service, error);
    struct caller *starter = service->session ? add_caller(service, starter_fd) : NULL;
    if (starter)
        starter->is_starter = true;
    TRY(end_opening(service));
    if (!starter)
        sessions_stop(services->sessions);
    return CELLKEEP_OK;
}

cellkeep_status service_open_fork(struct session *source, struct call *call, const char *name,
                                  cellkeep_error **error)
{
    const struct service *source_service = session_data(source);
    struct service *service = begin_opening(source_service->services, name, error);
    if (!service)
        return CELLKEEP_UNAVAILABLE;
    service->session = session_open_fork(source, call, name, service, error);
    return end_opening(service);
}

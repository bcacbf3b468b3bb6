#include "servers/socket/service.h"

#include "servers/socket/caller.h"
#include "sessions/door.h"
#include "support/bell.h"
#include "support/handles.h"
#include "support/lock.h"
#include "support/thread.h"
#include "support/waiting.h"

#include <errno.h>
#include <sys/socket.h>

#define ACCEPT_PAUSE (100 * MILLISECOND)

struct service {
    struct door door;
    /* NULL for a session that another server has opened. */
    struct services *services;
    /* Something else drives the session, so callers are people who step into it. */
    atomic_bool has_agent;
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

    /* The descriptors of callers in this process, which have yet to be taken in. */
    pthread_mutex_t arrivals_lock;
    struct buffer arrivals;
};

static void service_free(struct service *service)
{
    if (!service)
        return;
    buffer_free(&service->arrivals);
    pthread_mutex_destroy(&service->arrivals_lock);
    close_descriptor(&service->listener.fd);
    close_descriptor(&service->bell);
    pthread_mutex_destroy(&service->lock);
    free(service);
}
DEFINE_CLEANUP(service)

static void release_name(const struct service *service)
{
    if (service->door.name)
        address_release(&service->listener);
}

static void set_phase(struct service *service, enum phase phase)
{
    LOCK_SCOPE(&service->lock);
    if (service->phase == LISTENING)
        release_name(service);
    service->phase = phase;
    bell_ring(service->bell);
}

static void on_name_freed(struct door *door)
{
    set_phase((struct service *)door, NAME_FREED);
}

static void on_ended(struct door *door)
{
    set_phase((struct service *)door, ENDED);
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
        caller->is_person = service->has_agent;
        caller->next = service->callers;
        service->callers = caller;
    }
    return caller;
}

static void take_in_arrivals(struct service *service)
{
    LOCK_SCOPE(&service->arrivals_lock);
    const int *descriptors = (const int *)service->arrivals.data;
    for (size_t i = 0; i < service->arrivals.size / sizeof(int); i++)
        add_caller(service, descriptors[i]);
    buffer_free(&service->arrivals);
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
            if (caller->is_owner && --service->services->owners == 0)
                bell_ring(service->services->all_ended);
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
        take_in_arrivals(service);
        int64_t wake = advance_callers(service, phase == ENDED);
        if (phase == ENDED && !service->callers)
            break;
        await_and_read(service, wake);
    }
    struct services *services = service->services;
    struct session *session = service->session;
    service_free(service);
    if (session && services && --services->count == 0)
        bell_ring(services->all_ended);
    if (session)
        session_leave_door(session);
    return NULL;
}

/* Returns with the lock held, so that the thread waits for end_opening. It is started first since a
 * session, once open, needs it to the end. Without a name, there is no socket. */
static struct service *begin_opening(struct services *services, const char *name,
                                     cellkeep_error **error)
{
    AUTO(service) *service = malloc(sizeof *service);
    if (!service) {
        fail_memory(error);
        return NULL;
    }
    *service = (struct service){
        .door = {name ? service->listener.name : NULL, on_name_freed, on_ended},
        .services = services,
        .listener.fd = -1,
        .bell = -1,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .arrivals_lock = PTHREAD_MUTEX_INITIALIZER,
        .arrivals = BUFFER(MIB),
    };
    if (name && address_listen(name, &service->listener, error) != CELLKEEP_OK)
        return NULL;
    pthread_t thread;
    pthread_mutex_lock(&service->lock);
    if ((service->bell = bell_new()) < 0 || !thread_start(&thread, run, service)) {
        fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot start a thread for the session");
        pthread_mutex_unlock(&service->lock);
        release_name(service);
        return NULL;
    }
    pthread_detach(thread);
    return TAKE(service);
}

/* `session` may be NULL, if it could not be opened. */
static bool attach(struct service *service, struct session *session)
{
    if (session && session_add_door(session, &service->door))
        service->session = session;
    return service->session;
}

static cellkeep_status end_opening(struct service *service)
{
    bool is_open = service->session;
    if (is_open && service->services)
        service->services->count++;
    if (!is_open) {
        release_name(service);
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
    struct session *session = sessions_open(services->sessions, SOLE_OWNER, name, NULL, error);
    struct caller *starter = attach(service, session) ? add_caller(service, starter_fd) : NULL;
    session_unref(session);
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
    const struct service *of_source = (struct service *)session_door(source);
    TRY(address_check_name(name, error));
    struct service *service =
        begin_opening(of_source->services, of_source->door.name ? name : NULL, error);
    if (!service)
        return CELLKEEP_UNAVAILABLE;
    service->has_agent = of_source->has_agent;
    struct session *fork = session_open_fork(source, call, name, NULL, error);
    if (fork && !attach(service, fork))
        fail(error, CELLKEEP_UNAVAILABLE, "the server is stopping");
    session_unref(fork);
    return end_opening(service);
}

cellkeep_status service_publish(struct session *session, const char *prefix, cellkeep_error **error)
{
    if (session_door(session))
        return CELLKEEP_OK;
    for (int attempt = 1;; attempt++) {
        char name[MAX_NAME_SIZE + 1];
        address_make_name(name, prefix, session_name(session), attempt);
        AUTO(cellkeep_error) *cause = NULL;
        struct service *service = begin_opening(NULL, name, &cause);
        if (service) {
            service->has_agent = true;
            attach(service, session);
            end_opening(service);
            return CELLKEEP_OK;
        }
        if (cellkeep_error_status(cause) != CELLKEEP_INVALID)
            return fail_with(error, &cause);
    }
}

bool service_take_owner(struct session *session)
{
    struct service *service = (struct service *)session_door(session);
    if (!service->services)
        return false;
    service->has_agent = true;
    service->services->owners++;
    return true;
}

static void hand_over(struct door *door, void *data)
{
    struct service *service = (struct service *)door;
    int *fd = data;
    LOCK_SCOPE(&service->arrivals_lock);
    if (buffer_append(&service->arrivals, fd, sizeof *fd))
        *fd = -1;
    bell_ring(service->bell);
}

int service_connect(struct session *session)
{
    struct service *service = session_door(session) ? NULL : begin_opening(NULL, NULL, NULL);
    if (service) {
        service->has_agent = true;
        attach(service, session);
        end_opening(service);
    }
    int pair[2] = {-1, -1};
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair);
    AUTO_CLOSE int ours = pair[0];
    AUTO_CLOSE int theirs = pair[1];
    return ours >= 0 && session_use_door(session, hand_over, &theirs) ? take_descriptor(&ours) : -1;
}

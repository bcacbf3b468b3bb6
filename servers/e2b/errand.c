#include "servers/e2b/errand.h"

#include "servers/http/microhttpd.h"
#include "support/bell.h"
#include "support/handles.h"
#include "support/lock.h"
#include "support/waiting.h"

#include <stdio.h>
#include <string.h>

bool refuse_for_library(struct refusal *refusal, const cellkeep_error *error)
{
    /* Not 503, after which the SDKs would try again. */
    cellkeep_status status = cellkeep_error_status(error);
    return refuse(refusal,
                  status == CELLKEEP_INVALID       ? MHD_HTTP_BAD_REQUEST
                  : status == CELLKEEP_BUSY        ? MHD_HTTP_TOO_MANY_REQUESTS
                  : status == CELLKEEP_UNSUPPORTED ? MHD_HTTP_NOT_IMPLEMENTED
                                                   : MHD_HTTP_INTERNAL_SERVER_ERROR,
                  "call", "%s", cellkeep_error_message(error));
}

bool refuse_for_memory(struct refusal *refusal)
{
    return refuse(refusal, MHD_HTTP_SERVICE_UNAVAILABLE, "resources",
                  "the server is out of memory or of descriptors");
}

bool refuse_for_absence(struct refusal *refusal)
{
    return refuse(refusal, MHD_HTTP_BAD_GATEWAY, "sandbox", "The sandbox was not found");
}

static cellkeep_status prepare(struct call *call, struct session *session, cellkeep_error **error)
{
    (void)session, (void)error;
    struct errand *errand = call->data;
    if (errand->fork)
        session_fill_by_fork(TAKE(errand->fork), call);
    return CELLKEEP_OK;
}

static void finish(struct call *call, struct session *session, const struct call_outcome *outcome)
{
    (void)session;
    struct errand *errand = call->data;
    if (outcome->end != CALL_SERVED || outcome->cut_short || (outcome->error && call->cancelled))
        refuse_for_absence(&errand->failure);
    else if (outcome->error)
        refuse_for_library(&errand->failure, outcome->error);
    LOCK_SCOPE(&errand->lock);
    errand->has_ended = true;
    bell_ring(errand->bell);
}

struct call *errand_new_call(enum call_operation operation)
{
    static const struct call_handlers handlers = {.prepare = prepare, .finish = finish};
    struct call *call = call_new(&handlers, operation, "", NULL);
    /* The SDKs have no way to hear what a pause or a snapshot has left out. */
    if (call)
        call->saves_all = true;
    return call;
}

void errand_begin(struct errand *errand, struct session *session, struct call *call,
                  struct session *fork)
{
    AUTO(call) *own = call;
    *errand = (struct errand){session, fork, .bell = bell_new(), .lock = PTHREAD_MUTEX_INITIALIZER};
    snprintf(errand->caller, sizeof errand->caller, "%p", (void *)errand);
    if (own) {
        own->data = errand;
        free(own->caller);
        own->caller = strdup(errand->caller);
    }
    AUTO(cellkeep_error) *error = NULL;
    if (!own || !own->caller || errand->bell < 0)
        refuse_for_memory(&errand->failure);
    else if (session_submit(session, own, &error) != CELLKEEP_OK)
        refuse_for_library(&errand->failure, error);
    else {
        own = NULL;
        return;
    }
    errand->has_ended = true;
}

static bool has_ended(struct errand *errand)
{
    LOCK_SCOPE(&errand->lock);
    return errand->has_ended;
}

bool errand_await(struct errand *errand, struct patience patience, struct refusal *refusal)
{
    while (!has_ended(errand)) {
        struct pollfd sources[] = {
            {errand->bell, POLLIN}, {patience.client, POLLRDHUP}, {patience.bell, POLLIN}};
        poll_until(sources, COUNT(sources), NEVER);
        if (sources[1].revents || sources[2].revents) {
            session_cancel(errand->session, errand->caller);
            patience = ENDLESS_PATIENCE;
        }
    }
    if (errand->fork)
        session_fill(errand->fork, NULL);
    close_descriptor(&errand->bell);
    pthread_mutex_destroy(&errand->lock);
    if (errand->failure.status)
        *refusal = errand->failure;
    return !errand->failure.status;
}

bool errand_run(struct session *session, enum call_operation operation, struct patience patience,
                struct refusal *refusal)
{
    struct errand errand;
    errand_begin(&errand, session, errand_new_call(operation), NULL);
    return errand_await(&errand, patience, refusal);
}

/* POST /executors: the Python package's way to a session (docs/internals/remote-protocol.md). This
 * file sees to it that no operation begins twice. */
#include "servers/http/remote/controls.h"
#include "servers/http/remote/operation.h"
#include "servers/http/routes.h"
#include "servers/http/spool.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/lock.h"

#include <sys/param.h>

/* With this header, the body has that many bytes of data before the request. */
#define DATA_SIZE_HEADER "Cellkeep-Data-Size"
#define LINK_HEADER "Cellkeep-Link"
#define LONGEST_LEASE_SECONDS 1e8

/* What is to be responded with. */
struct reply {
    struct remote_feed *feed;
    size_t offset;
    /* Empty unless the feed is that of the operation which the request names. */
    char link[LINK_ID_SIZE];
};

static bool begin(struct exchange *exchange, const char *url)
{
    (void)url;
    struct reply *reply = exchange->data = calloc(1, sizeof *reply);
    if (!reply || !(reply->feed = remote_feed_new(exchange->owner)))
        return refuse_for_errno(&exchange->refusal, "cannot take the request");
    exchange->keeps_body =
        exchange_header(exchange, DATA_SIZE_HEADER) ? BODY_IN_FILE : BODY_IN_MEMORY;
    if (exchange->keeps_body == BODY_IN_FILE && (exchange->body_file = spool_new()) < 0)
        return refuse_for_errno(&exchange->refusal, "cannot hold the data");
    return true;
}

static void end(struct exchange *exchange)
{
    AUTO_FREE struct reply *reply = exchange->data;
    remote_feed_unref(reply->feed);
}

/* Moves the request from the end of the file into memory. */
static bool split_body(struct exchange *exchange)
{
    const char *header = exchange_header(exchange, DATA_SIZE_HEADER);
    char *rest;
    size_t data_size = strtoull(header, &rest, 10);
    if (rest == header || *rest || data_size >= exchange->body_size)
        return refuse(&exchange->refusal, MHD_HTTP_BAD_REQUEST, "request",
                      DATA_SIZE_HEADER " must be less than the size of the body");
    size_t size = exchange->body_size - data_size;
    if (!exchange_hold(exchange, LIMIT_REQUEST_SIZE, size))
        return false;
    char *room = buffer_reserve(&exchange->body, size);
    if (!room || pread(exchange->body_file, room, size, (off_t)data_size) != (ssize_t)size ||
        ftruncate(exchange->body_file, (off_t)data_size) < 0)
        return refuse_for_errno(&exchange->refusal, "cannot hold the request");
    buffer_resize(&exchange->body, size);
    return true;
}

static double lease_of(const struct remote_request *request)
{
    double seconds = 0;
    json_to_number(json_object_get(request->frame.header, "lease"), &seconds);
    return seconds > 0 ? MIN(MAX(seconds, 1), LONGEST_LEASE_SECONDS) : 0;
}

/* A start needs no link: it gets that of the session, or a new one. */
static void start(struct exchange *exchange, struct remote_request *request,
                  struct client_link *link, struct reply *reply)
{
    struct owner *owner = exchange->owner;
    json_int_t number = request->number;
    double lease = lease_of(request);
    AUTO_FREE char *name = strdup(request->session);
    operation_submit(exchange, request, link ? link->session : NULL, reply->feed);
    struct session *session =
        link || !name ? NULL : sessions_find(owner->sessions, exchange->scope, name);
    if (session)
        link = client_links_add(&owner->links, exchange->scope, session);
    if (!link)
        return;
    session_renew_lease(link->session, link->lease = lease);
    client_link_advance(link, number, reply->feed);
    memcpy(reply->link, link->id, sizeof reply->link);
}

/* For an operation that the link has heard of before. */
static void read_on(const struct remote_request *request, const struct client_link *link,
                    struct reply *reply)
{
    if (request->number < link->number) {
        AUTO(cellkeep_error) *error = NULL;
        fail(&error, CELLKEEP_INVALID, "a later operation has taken the place of this one");
        remote_feed_end_with_error(reply->feed, NULL, error);
    } else if (link->feed) {
        remote_feed_unref(reply->feed);
        reply->feed = remote_feed_ref(link->feed);
        memcpy(reply->link, link->id, sizeof reply->link);
        reply->offset = (size_t)MAX(frame_integer(&request->frame, "offset"), 0);
    } else {
        remote_feed_end_with_word(reply->feed, "unbegun");
    }
}

static bool serve_operation(struct exchange *exchange, struct remote_request *request,
                            struct reply *reply)
{
    struct client_links *links = &exchange->owner->links;
    LOCK_SCOPE(&links->lock);
    struct client_link *link = client_links_find(links, exchange->scope, request->session);
    bool starts = remote_request_is(request, "start");
    if (link && (starts ? session_is_ending(link->session) : !text_equals(link->id, request->link)))
        link = NULL;
    if (!link && !starts) {
        remote_feed_end_with_word(reply->feed, "gone");
    } else if (link && request->number <= link->number) {
        read_on(request, link, reply);
    } else if (remote_request_is(request, "follow") || exchange->server->is_draining) {
        /* The number is used up, in case the request that is asked after is still on its way. */
        if (link)
            client_link_advance(link, request->number, NULL);
        remote_feed_end_with_word(reply->feed, "unbegun");
    } else if (!exchange_hold(exchange, LIMIT_CALLS, 1)) {
        return false;
    } else if (starts) {
        start(exchange, request, link, reply);
    } else {
        client_link_advance(link, request->number, reply->feed);
        memcpy(reply->link, link->id, sizeof reply->link);
        operation_submit(exchange, request, link->session, reply->feed);
    }
    return true;
}

/* It goes by the name alone, and past the limit on calls, so that it always works. */
static void stop(struct exchange *exchange, struct remote_request *request, struct reply *reply)
{
    struct session *session =
        sessions_find(exchange->owner->sessions, exchange->scope, request->session);
    if (session)
        session_cancel(session, REMOTE_CALLER);
    session_unref(session);
    operation_submit(exchange, request, NULL, reply->feed);
}

static bool serve_request(struct exchange *exchange, struct reply *reply)
{
    if (exchange->keeps_body == BODY_IN_FILE && !split_body(exchange))
        return false;
    CLEANUP(remote_request_free) struct remote_request request = {0};
    AUTO(cellkeep_error) *error = NULL;
    remote_request_read(&request, buffer_text(&exchange->body), exchange->body.size, &error);
    buffer_free(&exchange->body);
    if (error)
        remote_feed_end_with_error(reply->feed, NULL, error);
    else if (remote_request_is(&request, "stop"))
        stop(exchange, &request, reply);
    else if (!controls_serve(exchange, &request, reply->feed))
        return serve_operation(exchange, &request, reply);
    return true;
}

static bool serve(struct exchange *exchange)
{
    struct reply *reply = exchange->data;
    if (!serve_request(exchange, reply)) {
        exchange_log_refusal(exchange, &exchange->refusal);
        return false;
    }
    const struct header headers[] = {
        {LINK_HEADER, *reply->link ? reply->link : NULL}, {"X-Accel-Buffering", "no"}, {0}};
    return remote_feed_respond(reply->feed, exchange, reply->offset, headers);
}

const struct route remote_route = {
    .path = "/executors", .methods = "POST", .begin = begin, .serve = serve, .end = end};

#include "servers/http/exchange.h"

#include "servers/mcp/request.h"
#include "support/bell.h"
#include "support/json.h"
#include "support/text.h"
#include "support/waiting.h"

#include <errno.h>
#include <netdb.h>

const char *exchange_header(const struct exchange *exchange, const char *name)
{
    return microhttpd.lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

bool exchange_hold(struct exchange *exchange, enum limit limit, size_t amount)
{
    size_t held = exchange->held[limit], most = exchange->owner->quotas[limit].limit;
    if (amount <= held)
        return true;
    /* No wait would help this one. */
    if (amount > most)
        return refuse(&exchange->refusal,
                      limit == LIMIT_DOWNLOAD_SIZE ? MHD_HTTP_FORBIDDEN
                                                   : MHD_HTTP_CONTENT_TOO_LARGE,
                      limit_name(limit), "that is over %zu bytes (the server's --max-%s)", most,
                      limit_name(limit));
    if (!owner_take(exchange->owner, limit, amount - held, &exchange->refusal))
        return false;
    exchange->held[limit] = amount;
    return true;
}

void exchange_release(struct exchange *exchange, enum limit limit)
{
    if (exchange->held[limit])
        owner_give(exchange->owner, limit, exchange->held[limit]);
    exchange->held[limit] = 0;
}

bool exchange_wait(const struct exchange *exchange, int bell, int64_t deadline)
{
    struct pollfd sources[] = {{bell, POLLIN},
                               {connection_socket(exchange->connection), POLLRDHUP}};
    poll_until(sources, COUNT(sources), deadline);
    if (sources[0].revents)
        bell_clear(bell);
    return !sources[1].revents;
}

void exchange_wait_for_bell(int bell)
{
    poll_until(&(struct pollfd){bell, POLLIN}, 1, NEVER);
    bell_clear(bell);
}

static bool add_headers(struct MHD_Response *response, const struct header *headers)
{
    for (; headers && headers->name; headers++)
        if (headers->value &&
            !microhttpd.add_response_header(response, headers->name, headers->value))
            return false;
    return true;
}

bool exchange_respond(struct exchange *exchange, unsigned status, const char *type,
                      struct MHD_Response *response, const struct header *headers)
{
    if (!response)
        return false;
    const struct header common[] = {
        {"Content-Type", type},
        {"Cache-Control", "no-store"},
        /* Whatever a response holds, no browser is to run it as a page of this origin. */
        {"X-Content-Type-Options", "nosniff"},
        {"Content-Security-Policy",
         exchange->policy ? exchange->policy : "sandbox; default-src 'none'"},
        {"Access-Control-Allow-Origin", exchange->origin},
        {"Access-Control-Expose-Headers",
         exchange->origin ? "Mcp-Session-Id, Content-Disposition" : NULL},
        {"Connection", exchange->server->is_draining ? "close" : NULL},
        {0},
    };
    bool is_queued = add_headers(response, common) && add_headers(response, headers) &&
                     microhttpd.queue_response(exchange->connection, status, response);
    microhttpd.destroy_response(response);
    return is_queued;
}

bool exchange_respond_text(struct exchange *exchange, unsigned status, const char *type,
                           const char *text, const struct header *headers)
{
    struct MHD_Response *response =
        microhttpd.create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY);
    return exchange_respond(exchange, status, type, response, headers);
}

void exchange_log_refusal(struct exchange *exchange, const struct refusal *refusal)
{
    const struct sockaddr *address =
        microhttpd.get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
            ->client_addr;
    socklen_t size =
        address->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in);
    char peer[NI_MAXHOST] = "";
    getnameinfo(address, size, peer, sizeof peer, NULL, 0, NI_NUMERICHOST);
    journal_add_refusal(&exchange->server->journal, refusal,
                        exchange->owner ? exchange->owner->name : NULL, peer);
}

/* Null where it is unknown: the official client discards an error that has no id at all. */
static json_t *id_of_refused(const struct exchange *exchange)
{
    const struct buffer *body = &exchange->body;
    json_auto_t *message =
        exchange->awaits_id ? json_read(buffer_text(body), body->size, NULL) : NULL;
    json_t *id = json_object_get(message, "id");
    return json_is_string(id) || json_is_integer(id) ? json_incref(id) : json_null();
}

bool exchange_respond_refusal(struct exchange *exchange)
{
    const struct refusal *refusal = &exchange->refusal;
    unsigned status = refusal->status;
    bool may_pass = status == MHD_HTTP_TOO_MANY_REQUESTS || status == MHD_HTTP_SERVICE_UNAVAILABLE;
    const struct header headers[] = {
        {"WWW-Authenticate", status == MHD_HTTP_UNAUTHORIZED ? "Bearer" : NULL},
        {"Allow", status == MHD_HTTP_METHOD_NOT_ALLOWED ? exchange->route->methods : NULL},
        {"Retry-After", may_pass ? "1" : NULL},
        {"Connection", exchange->awaits_id && !exchange->server->is_draining ? "close" : NULL},
        {0},
    };
    if (exchange->route && exchange->route->describe_refusal) {
        json_auto_t *body = exchange->route->describe_refusal(exchange);
        AUTO_FREE char *text = json_to_text(body);
        return text && exchange_respond_text(exchange, status, "application/json", text, headers);
    }
    bool is_rpc = exchange->route && exchange->route->speaks_rpc;
    enum rpc_error code = may_pass || status >= MHD_HTTP_INTERNAL_SERVER_ERROR
                              ? RPC_INTERNAL_ERROR
                              : RPC_INVALID_REQUEST;
    json_auto_t *error = json_pack("{ss so s{si so}}", "jsonrpc", "2.0", "id",
                                   id_of_refused(exchange), "error", "code", code, "message",
                                   json_from_bytes(refusal->message, strlen(refusal->message)));
    AUTO_FREE char *text = is_rpc ? json_to_text(error) : text_format("%s\n", refusal->message);
    return text && exchange_respond_text(exchange, status,
                                         is_rpc ? "application/json" : "text/plain; charset=utf-8",
                                         text, headers);
}

bool refuse_for_errno(struct refusal *refusal, const char *failure)
{
    bool is_full = errno == ENOSPC || errno == EDQUOT;
    return refuse(refusal, is_full ? MHD_HTTP_INSUFFICIENT_STORAGE : MHD_HTTP_SERVICE_UNAVAILABLE,
                  "resources", "the server %s: %m", failure);
}

bool refuse_for_drain(struct refusal *refusal)
{
    return refuse(refusal, MHD_HTTP_SERVICE_UNAVAILABLE, "stopping", "the server is stopping");
}

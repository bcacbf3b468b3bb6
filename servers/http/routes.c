#include "servers/http/routes.h"

#include "servers/http/fields.h"
#include "support/files.h"
#include "support/text.h"
#include "support/waiting.h"

#include <errno.h>
#include <strings.h>

/* How long a client may go on sending after a refusal. Most read no answer until they are done. */
#define LINGER (5 * SECOND)
/* Up to here a request counts against no sum, so that a cancel gets past a large one. */
#define SMALL_REQUEST_SIZE (16 * KIB)

static bool serve_health(struct exchange *exchange)
{
    bool is_draining = exchange->server->is_draining;
    return exchange_respond_text(exchange, is_draining ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK,
                                 "text/plain", is_draining ? "stopping\n" : "ok\n", NULL);
}

static bool serve_metrics(struct exchange *exchange)
{
    AUTO_BUFFER text = BUFFER(MIB);
    journal_write_figures(&exchange->server->journal, &exchange->server->owners, &text);
    return exchange_respond_text(exchange, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8",
                                 buffer_text(&text), NULL);
}

/* A browser asks this, without a token, before it lets a page send one. */
static bool serve_preflight(struct exchange *exchange)
{
    const char *wanted = exchange_header(exchange, "Access-Control-Request-Headers");
    const struct header headers[] = {
        {"Access-Control-Allow-Methods", "GET, HEAD, POST, PUT"},
        {"Access-Control-Allow-Headers", wanted && *wanted ? wanted : NULL},
        {"Access-Control-Max-Age", "600"},
        {0},
    };
    return exchange_respond_text(exchange, MHD_HTTP_NO_CONTENT, NULL, "", headers);
}

/* People and clients add a slash to an address, and not every client follows a redirect. */
static bool leads_to(const char *url, const char *path)
{
    if (!text_starts(url, path))
        return false;
    const char *rest = url + strlen(path);
    return text_ends(path, "/") || !*rest || text_equals(rest, "/");
}

static const struct route *find_route(const struct exchange *exchange, const char *url)
{
    static const struct route health = {"/healthz", "GET, HEAD", true, .serve = serve_health};
    static const struct route metrics = {"/metrics", "GET, HEAD", .serve = serve_metrics};
    static const struct route preflight = {"/", "OPTIONS", true, .serve = serve_preflight};
    static const struct route *const routes[] = {&mcp_route, &file_route, &remote_route, &health,
                                                 &metrics};
    if (exchange_header(exchange, "Origin") && text_equals(exchange->method, "OPTIONS"))
        return &preflight;
    const struct route *page = exchange->server->settings->find_page(url);
    if (page || exchange->server->settings->has_only_pages)
        return page;
    for (size_t i = 0; i < COUNT(routes); i++)
        if (leads_to(url, routes[i]->path))
            return routes[i];
    return exchange->server->settings->protocol->find_route(exchange, url);
}

static bool is_listed(const char *const *list, const char *text)
{
    while (*list && strcasecmp(*list, text) != 0 && !text_equals(*list, "*"))
        list++;
    return *list;
}

/* Either scheme will do, since a proxy in front may do the TLS. */
static bool is_own_origin(const struct exchange *exchange, const char *origin)
{
    const char *host = exchange_header(exchange, "Host");
    return (text_starts(origin, "http://") || text_starts(origin, "https://")) &&
           text_equals(strchr(origin, '/') + 2, host);
}

static bool check_origin(struct exchange *exchange)
{
    const char *origin = exchange_header(exchange, "Origin");
    if (origin && exchange->route && exchange->route->is_for_own_page &&
        is_own_origin(exchange, origin))
        return true;
    if (origin && (!*origin || !is_listed(exchange->server->settings->origins, origin)))
        return refuse(&exchange->refusal, MHD_HTTP_FORBIDDEN, "origin",
                      "pages of this Origin may not use the server (its --allow-origin)");
    exchange->origin = origin;
    return true;
}

static bool check_host(struct exchange *exchange)
{
    const struct http_settings *settings = exchange->server->settings;
    const char *header = exchange_header(exchange, "Host");
    struct authority named, own;
    if (!header || !field_read_authority(header, &named))
        return refuse(&exchange->refusal, MHD_HTTP_BAD_REQUEST, "host", "the request needs a Host");
    if (field_host_is_fixed(named.host) || is_listed(settings->server_names, named.host) ||
        (field_read_authority(settings->listen, &own) && strcasecmp(own.host, named.host) == 0))
        return true;
    return refuse(&exchange->refusal, MHD_HTTP_MISDIRECTED_REQUEST, "host",
                  "the server does not answer to this Host (its --server-name)");
}

static bool check_token(struct exchange *exchange)
{
    const char *token = field_bearer_token(exchange_header(exchange, "Authorization"));
    exchange->owner = token ? owners_find(&exchange->server->owners, token) : NULL;
    return exchange->owner ||
           refuse(&exchange->refusal, MHD_HTTP_UNAUTHORIZED, "token", "%s",
                  token ? "the server does not know this token"
                        : "the request needs the header Authorization: Bearer TOKEN");
}

/* A proxy might go by one of two values, and this server by the other. */
static enum MHD_Result check_single(void *data, enum MHD_ValueKind kind, const char *name,
                                    const char *value)
{
    (void)kind;
    struct exchange *exchange = data;
    const char *const singles[] = {"Authorization",
                                   "Host",
                                   "Origin",
                                   "Content-Length",
                                   "Mcp-Method",
                                   "Mcp-Name",
                                   "Mcp-Session-Id",
                                   "MCP-Protocol-Version",
                                   exchange->server->settings->session_header,
                                   NULL};
    if (!is_listed(singles, name) || text_equals(value, exchange_header(exchange, name)))
        return MHD_YES;
    refuse(&exchange->refusal, MHD_HTTP_BAD_REQUEST, "request", "the header %s comes twice", name);
    return MHD_NO;
}

static bool check_headers(struct exchange *exchange)
{
    microhttpd.get_connection_values(exchange->connection, MHD_HEADER_KIND, check_single, exchange);
    return !exchange->refusal.status;
}

static bool find_scope(struct exchange *exchange)
{
    const struct http_settings *settings = exchange->server->settings;
    const char *header = settings->session_header;
    const char *chat = header ? exchange_header(exchange, header) : NULL;
    if (chat && *chat) {
        if (!field_is_session_name(chat))
            return refuse(&exchange->refusal, MHD_HTTP_BAD_REQUEST, "request",
                          "the header %s must be 1 to 64 printable characters", header);
        exchange->chat = chat;
        chat_take_earlier_session(&settings->sessions.store, exchange->owner->name, chat);
    }
    chat_write_scope(exchange->scope, exchange->owner->name, exchange->chat);
    return true;
}

static bool check_method(struct exchange *exchange)
{
    const char *methods = exchange->route->methods;
    for (const char *at = methods; *at; at += strspn(at, ", ")) {
        size_t size = strcspn(at, ",");
        if (strncmp(at, exchange->method, size) == 0 && !exchange->method[size])
            return true;
        at += size;
    }
    return refuse(&exchange->refusal, MHD_HTTP_METHOD_NOT_ALLOWED, "method", "this takes only %s",
                  methods);
}

static bool make_room_for_body(struct exchange *exchange, size_t size)
{
    if (exchange->keeps_body == BODY_UNWANTED)
        return !size ||
               refuse(&exchange->refusal, MHD_HTTP_BAD_REQUEST, "request", "this takes no body");
    if (exchange->keeps_body == BODY_IN_FILE)
        return exchange_hold(exchange, LIMIT_UPLOAD_SIZE, size);
    return (size <= SMALL_REQUEST_SIZE &&
            size <= exchange->owner->quotas[LIMIT_REQUEST_SIZE].limit) ||
           exchange_hold(exchange, LIMIT_REQUEST_SIZE, size);
}

static bool admit(struct exchange *exchange, const char *url)
{
    const struct route *route = exchange->route = find_route(exchange, url);
    if (!check_origin(exchange))
        return false;
    if (!route || !route->is_public) {
        if (!check_host(exchange) ||
            !(route && route->identify ? route->identify(exchange, url) : check_token(exchange)) ||
            !exchange_hold(exchange, LIMIT_CONNECTIONS, 1))
            return false;
        connections_set_busy(&exchange->server->connections, exchange->connection, true);
    }
    if (!route)
        return refuse(
            &exchange->refusal, MHD_HTTP_NOT_FOUND, "path",
            "there are /mcp, /sessions/NAME/files/PATH, /executors, /watch, /healthz and /metrics");
    const char *length = exchange_header(exchange, "Content-Length");
    return check_method(exchange) && check_headers(exchange) &&
           (route->is_public || find_scope(exchange)) &&
           (!route->begin || route->begin(exchange, url)) &&
           make_room_for_body(exchange, length ? strtoull(length, NULL, 10) : 0);
}

static bool keep_body(struct exchange *exchange, const char *data, size_t size)
{
    if (!make_room_for_body(exchange, exchange->body_size += size))
        return false;
    bool is_kept = exchange->keeps_body == BODY_IN_FILE
                       ? file_write_all(exchange->body_file, data, size)
                       : buffer_append(&exchange->body, data, size);
    return is_kept || refuse_for_errno(&exchange->refusal, "cannot hold the request");
}

static void drop_body(struct exchange *exchange)
{
    buffer_free(&exchange->body);
    close_descriptor(&exchange->body_file);
    exchange_release(exchange, LIMIT_REQUEST_SIZE);
    exchange_release(exchange, LIMIT_UPLOAD_SIZE);
}

/* libmicrohttpd takes no response in the middle of a body, so the rest is read and dropped. */
static bool receive(struct exchange *exchange, const char *data, size_t size)
{
    if (exchange->awaits_id) {
        buffer_append(&exchange->body, data, size);
    } else if (!exchange->refusal.status && !keep_body(exchange, data, size)) {
        drop_body(exchange);
        exchange_log_refusal(exchange, &exchange->refusal);
        exchange->cut_off_at = clock_now() + LINGER;
    }
    return clock_now() < exchange->cut_off_at;
}

/* Whether a refused request has a body that is on its way, small, and sure to end where it says. */
static bool has_id_within_reach(const struct exchange *exchange)
{
    const char *length = exchange_header(exchange, "Content-Length");
    return exchange->route && exchange->route->speaks_rpc && length &&
           strtoull(length, NULL, 10) <= SMALL_REQUEST_SIZE &&
           exchange->refusal.status != MHD_HTTP_BAD_REQUEST &&
           !exchange_header(exchange, "Transfer-Encoding") && !exchange_header(exchange, "Expect");
}

static bool begin(struct exchange *exchange, const char *url)
{
    if (admit(exchange, url))
        return true;
    exchange_log_refusal(exchange, &exchange->refusal);
    if (has_id_within_reach(exchange)) {
        exchange->awaits_id = true;
        exchange->body = BUFFER(SMALL_REQUEST_SIZE);
        exchange->cut_off_at = clock_now() + LINGER;
        return true;
    }
    exchange->is_unread = true;
    return exchange_respond_refusal(exchange);
}

static bool serve(struct exchange *exchange)
{
    if (!exchange->refusal.status && exchange->route->serve(exchange))
        return true;
    return exchange->refusal.status && exchange_respond_refusal(exchange);
}

static struct exchange *exchange_new(struct http_server *server, struct MHD_Connection *connection,
                                     const char *method)
{
    struct exchange *exchange = malloc(sizeof *exchange);
    if (exchange)
        *exchange = (struct exchange){.server = server,
                                      .connection = connection,
                                      .method = method,
                                      .body = BUFFER(SIZE_MAX / 4),
                                      .body_file = -1,
                                      .cut_off_at = NEVER};
    return exchange;
}

enum MHD_Result routes_handle(void *server, struct MHD_Connection *connection, const char *url,
                              const char *method, const char *version, const char *data,
                              size_t *size, void **context)
{
    (void)version;
    bool goes_on;
    if (!*context)
        goes_on = (*context = exchange_new(server, connection, method)) && begin(*context, url);
    else
        goes_on = *size ? receive(*context, data, *size) : serve(*context);
    *size = 0;
    return goes_on ? MHD_YES : MHD_NO;
}

/* To close a socket with unread bytes resets it, and the client would lose the refusal. */
static void discard_input(int socket)
{
    char unread[16 * KIB];
    for (int64_t deadline = clock_now() + LINGER; clock_now() < deadline;) {
        poll_until(&(struct pollfd){socket, POLLIN}, 1, deadline);
        ssize_t size = recv(socket, unread, sizeof unread, MSG_DONTWAIT);
        if (size == 0 || (size < 0 && errno != EAGAIN))
            return;
    }
}

void routes_complete(void *unused, struct MHD_Connection *connection, void **context,
                     enum MHD_RequestTerminationCode code)
{
    (void)unused, (void)code;
    AUTO_FREE struct exchange *exchange = TAKE(*context);
    if (!exchange)
        return;
    if (exchange->data && exchange->route->end)
        exchange->route->end(exchange);
    drop_body(exchange);
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        exchange_release(exchange, limit);
    owner_unref(exchange->owner);
    connections_set_busy(&exchange->server->connections, connection, false);
    if (exchange->is_unread)
        discard_input(connection_socket(connection));
}

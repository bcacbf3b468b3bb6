#include "servers/watch/conversation.h"

#include "servers/socket/address.h"
#include "servers/socket/replies.h"
#include "servers/socket/service.h"
#include "sessions/person.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"
#include "support/waiting.h"

#include <sys/param.h>

#define TIME_TO_GIVE_STATUS (2 * SECOND)
#define LOOK_INTERVAL (250 * MILLISECOND)

/* `cellkeep watch` has no sessions of its own. */
static bool uses_sockets(const struct exchange *exchange)
{
    return !exchange->owner->sessions;
}

/* The id is CHAT/NAME, and leads nowhere but below the exchange's scope. */
static struct session *find_own(const struct exchange *exchange, const char *id)
{
    int size = (int)strcspn(id, "/");
    AUTO_FREE char *owner = text_format("%s%s%.*s", exchange->scope, size ? "/" : "", size, id);
    return owner && id[size] ? sessions_find(exchange->owner->sessions, owner, id + size + 1)
                             : NULL;
}

static int connect_to(const struct exchange *exchange, const char *id)
{
    int fd = -1;
    if (uses_sockets(exchange)) {
        address_connect(id, &fd, NULL);
        return fd;
    }
    struct session *session = find_own(exchange, id);
    if (session)
        fd = service_connect(session);
    session_unref(session);
    return fd;
}

static bool refuse_for_absence(struct exchange *exchange)
{
    return refuse(&exchange->refusal, MHD_HTTP_GONE, "call", "the session has ended");
}

bool conversation_begin(struct conversation *conversation, struct exchange *exchange,
                        const char *id)
{
    *conversation = (struct conversation){.exchange = exchange, .deadline = NEVER};
    peer_init(&conversation->peer, connect_to(exchange, id), -1);
    return conversation->peer.fd >= 0 || refuse_for_absence(exchange);
}

void conversation_end(struct conversation *conversation)
{
    peer_close(&conversation->peer);
}

/* False if there is no reason to wait on. */
static bool exchange_bytes(struct conversation *conversation)
{
    struct exchange *exchange = conversation->exchange;
    struct peer *peer = &conversation->peer;
    peer_flush(peer);
    if (peer->ended || peer->broken)
        return refuse_for_absence(exchange);
    struct pollfd sources[] = {
        {peer->fd, peer->out.backlog ? POLLIN | POLLOUT : POLLIN},
        {conversation->outlasts_page ? -1 : connection_socket(exchange->connection), POLLRDHUP},
    };
    poll_until(sources, COUNT(sources), MIN(conversation->deadline, clock_now() + LOOK_INTERVAL));
    if (sources[1].revents || (uses_sockets(exchange) && exchange->server->is_draining))
        return refuse_for_drain(&exchange->refusal);
    if (sources[0].revents & ~POLLOUT)
        peer_fill(peer);
    else if (clock_now() >= conversation->deadline)
        return refuse(&exchange->refusal, MHD_HTTP_GATEWAY_TIMEOUT, "call",
                      "the session does not answer");
    return true;
}

bool conversation_ask(struct conversation *conversation, const char *type, json_t *header,
                      const char *body, size_t size, struct socket_frame *reply)
{
    header = header ? header : json_object();
    json_object_update_new(header,
                           json_pack("{si sb}", "protocol", SESSION_PROTOCOL, "person", true));
    peer_queue(&conversation->peer, type, header, body, size);
    while (exchange_bytes(conversation)) {
        for (; peer_take(&conversation->peer, reply); frame_free(reply)) {
            if (text_equals(reply->type, "done"))
                return true;
            if (!text_equals(reply->type, "error"))
                continue;
            /* The page must tell a wrong request, as for a missing file, from a busy session. */
            bool is_wrong = frame_integer(reply, "status") == CELLKEEP_INVALID;
            return refuse(&conversation->exchange->refusal,
                          is_wrong ? MHD_HTTP_BAD_REQUEST : MHD_HTTP_CONFLICT, "call", "%s",
                          reply->body);
        }
    }
    return false;
}

/* NULL if it has ended. */
static json_t *status_by_socket(struct exchange *exchange, const char *name)
{
    AUTO_CONVERSATION conversation;
    AUTO_FRAME reply = {0};
    json_t *status = NULL;
    if (conversation_begin(&conversation, exchange, name)) {
        conversation.deadline = clock_now() + TIME_TO_GIVE_STATUS;
        if (conversation_ask(&conversation, "status", NULL, "", 0, &reply))
            status = json_read(reply.body, reply.size, NULL);
    }
    if (exchange->refusal.status == MHD_HTTP_GATEWAY_TIMEOUT)
        status = json_pack("{ss ss}", "name", name, "status", "unresponsive");
    exchange->refusal.status = 0;
    return status;
}

static json_t *status_of_own(const struct exchange *exchange, const char *id)
{
    struct session *session = find_own(exchange, id);
    if (!session)
        return NULL;
    session_note_look(session);
    json_t *status = status_of(session);
    json_object_del(status, "pid");
    session_unref(session);
    return status;
}

json_t *conversation_list_sessions(struct exchange *exchange)
{
    json_auto_t *ids = uses_sockets(exchange)
                           ? json_array()
                           : sessions_names(exchange->owner->sessions, exchange->scope);
    AUTO(cellkeep_error) *error = NULL;
    if (uses_sockets(exchange) && address_list(ids, &error) != CELLKEEP_OK) {
        refuse(&exchange->refusal, MHD_HTTP_CONFLICT, "call", "%s", cellkeep_error_message(error));
        return NULL;
    }
    json_t *sessions = json_array();
    for (size_t i = 0; i < json_array_size(ids); i++) {
        json_t *id = json_array_get(ids, i);
        json_t *status = uses_sockets(exchange) ? status_by_socket(exchange, json_string_value(id))
                                                : status_of_own(exchange, json_string_value(id));
        json_object_set(status, "id", id);
        json_array_append_new(sessions, status);
    }
    return sessions;
}

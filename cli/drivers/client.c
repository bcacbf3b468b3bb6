#include "cli/drivers/client.h"

#include "servers/socket/address.h"
#include "sessions/record_export.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"
#include "support/waiting.h"

static struct client *client_of(struct driver *driver)
{
    return (struct client *)driver;
}

static void send_whole(struct client *client, const char *type, json_t *header, const char *body,
                       size_t size)
{
    peer_queue(&client->peer, type, header, body, size);
    /* A frame that could not be queued will have no reply. */
    client->peer.ended |= client->peer.broken;
    outbox_send_all(&client->peer.out, client->peer.fd, -1);
}

/* Acts on a frame that comes before the reply. Those of later versions are passed over. */
static cellkeep_status see(struct client *client, const struct socket_frame *frame,
                           cellkeep_error **error)
{
    size_t text_size = (size_t)frame_integer(frame, "text_size");
    struct record_entry entry = {
        .language = json_text_or(frame->header, "language", NULL),
        .text = frame->body,
        .size = frame->size,
        .code_size = (size_t)frame_integer(frame, "code_size"),
    };
    if (text_equals(frame->type, "event") && text_size < frame->size)
        driver_see(&client->base, (cellkeep_event_type)frame_integer(frame, "event"), frame->body,
                   text_size, frame->body + text_size + 1);
    else if (client->reader.notebook && record_kind_find(frame->type, &entry.kind) &&
             entry.code_size <= entry.size)
        return record_reader_take(&client->reader, &entry, error);
    return CELLKEEP_OK;
}

static cellkeep_status await_reply(struct client *client, struct socket_frame *reply,
                                   cellkeep_error **error)
{
    for (;;) {
        while (peer_take(&client->peer, reply)) {
            if (text_equals(reply->type, "done"))
                return CELLKEEP_OK;
            client->was_refused = text_equals(reply->type, "error");
            if (client->was_refused)
                return fail(error, (cellkeep_status)frame_integer(reply, "status"), "%s",
                            reply->body);
            TRY(see(client, reply, error));
            frame_free(reply);
        }
        if (client->peer.ended)
            return fail(error, CELLKEEP_UNAVAILABLE,
                        "the session '%s' is gone: it was stopped or killed", client->name);
        if (clock_now() >= client->deadline)
            return fail(error, CELLKEEP_BUSY, "the session '%s' does not answer", client->name);
        if (client->deadline == NEVER)
            driver_wait(&client->base, client->peer.fd);
        else
            poll_until(&(struct pollfd){client->peer.fd, POLLIN}, 1, client->deadline);
        peer_fill(&client->peer);
    }
}

cellkeep_status client_exchange(struct client *client, const char *type, json_t *header,
                                const char *body, size_t size, struct socket_frame *reply,
                                cellkeep_error **error)
{
    header = header ? header : json_object();
    json_object_set_new(header, "protocol", json_integer(SESSION_PROTOCOL));
    send_whole(client, type, header, body, size);
    cellkeep_status status = await_reply(client, reply, error);
    driver_see(&client->base, CELLKEEP_EVENT_DONE, "", 0, NULL);
    return status;
}

json_t *client_request_bytes(struct client *client, const char *type, json_t *header,
                             const char *body, size_t size, cellkeep_error **error)
{
    AUTO_FRAME reply = {0};
    if (client_exchange(client, type, header, body, size, &reply, error))
        return NULL;
    json_t *answer = json_read(reply.body, reply.size, NULL);
    return answer ? answer : (fail_memory(error), NULL);
}

json_t *client_request(struct client *client, const char *type, json_t *header, const char *text,
                       cellkeep_error **error)
{
    return client_request_bytes(client, type, header, text, text ? strlen(text) : 0, error);
}

static bool can_run(struct driver *driver, const char *language)
{
    /* If the session is gone, running the block is what will say so. */
    json_auto_t *answer = client_request(client_of(driver), "can_run", NULL, language, NULL);
    return !json_is_false(answer);
}

static json_t *header_for(const struct client *client, const cellkeep_block *block)
{
    json_t *header = json_pack("{ss? ss*}", "language", cellkeep_block_language(block), "comment",
                               cellkeep_block_comment(block));
    json_object_update(header, client->settings);
    return header;
}

json_t *client_detach(struct driver *driver, const cellkeep_block *block, const char *after,
                      bool may_fail, cellkeep_error **error)
{
    json_t *header = header_for(client_of(driver), block);
    json_object_update_new(header, json_pack("{ss* sb}", "after", after, "may_fail", may_fail));
    size_t size;
    const char *code = cellkeep_block_code(block, &size);
    return client_request_bytes(client_of(driver), "detach", header, code, size, error);
}

static cellkeep_result *execute(struct driver *driver, const cellkeep_block *block,
                                cellkeep_error **error)
{
    struct client *client = client_of(driver);
    size_t size;
    const char *code = cellkeep_block_code(block, &size);
    AUTO_FRAME reply = {0};
    if (client_exchange(client, "execute", header_for(client, block), code, size, &reply, error))
        return NULL;
    return cellkeep_result_from_json(reply.body, reply.size, error);
}

static json_t *query(struct driver *driver, cellkeep_query question, const char *text,
                     size_t cursor, cellkeep_error **error)
{
    json_t *header = json_pack("{si sI}", "query", (int)question, "cursor", (json_int_t)cursor);
    return client_request(client_of(driver), "query", header, text, error);
}

static json_t *export(struct driver *driver, const char *path, bool clean, bool verify,
                      cellkeep_error **error)
{
    /* As for a get, with no path in the work directory. */
    AUTO_BUFFER body = BUFFER(GIB);
    if (!buffer_append(&body, "", 1) || !buffer_add(&body, path)) {
        fail_memory(error);
        return NULL;
    }
    return client_request_bytes(client_of(driver), "report",
                                json_pack("{sb sb}", "clean", clean, "verify", verify), body.data,
                                body.size, error);
}

static void cancel(struct driver *driver)
{
    send_whole(client_of(driver), "cancel", NULL, NULL, 0);
}

static void answer(struct driver *driver, const char *line)
{
    send_whole(client_of(driver), "input", json_pack("{sb}", "eof", !line), line,
               line ? strlen(line) : 0);
}

static void leave(struct driver *driver)
{
    peer_close(&client_of(driver)->peer);
    json_decref(client_of(driver)->settings);
    record_reader_free(&client_of(driver)->reader);
}

struct client *client_new(const char *name, int fd, struct view *view, cellkeep_error **error)
{
    static const struct driver_kind kind = {can_run, execute, query, cancel, answer, leave, export};
    struct client *client = malloc(sizeof *client);
    if (!client)
        return close(fd), fail_memory(error), NULL;
    *client = (struct client){{&kind, view}, name, .deadline = NEVER};
    peer_init(&client->peer, fd, -1);
    return client;
}

struct client *client_connect(const char *name, struct view *view, cellkeep_error **error)
{
    int fd = -1;
    return address_connect(name, &fd, error) ? NULL : client_new(name, fd, view, error);
}

void client_free(struct client *client)
{
    driver_free(client ? &client->base : NULL);
}

static json_t *settings_from(const cellkeep_options *options, bool wants_events)
{
    json_t *settings = json_pack("{sb sb}", "events", wants_events, "input",
                                 cellkeep_options_flag(options, CELLKEEP_OPTION_ALLOW_INPUT));
    if (cellkeep_options_is_set(options, CELLKEEP_OPTION_TIMEOUT))
        json_object_set_new(settings, "timeout",
                            json_real(cellkeep_options_number(options, CELLKEEP_OPTION_TIMEOUT)));
    if (cellkeep_options_is_set(options, CELLKEEP_OPTION_ATOMIC))
        json_object_set_new(settings, "atomic",
                            json_boolean(cellkeep_options_flag(options, CELLKEEP_OPTION_ATOMIC)));
    return settings;
}

cellkeep_status client_hide_secrets(struct driver *driver, cellkeep_notebook *notebook,
                                    cellkeep_error **error)
{
    json_auto_t *answer = client_request((struct client *)driver, "secrets", NULL, NULL, error);
    if (!answer)
        return CELLKEEP_UNAVAILABLE;
    AUTO_FREE char *secrets = json_to_text(answer);
    return secrets ? cellkeep_notebook_hide_secrets(notebook, secrets, error) : fail_memory(error);
}

struct driver *driver_join(const char *name, const cellkeep_options *options, struct view *view,
                           enum joining joining, cellkeep_error **error)
{
    AUTO(client) *client = client_connect(name, view, error);
    if (!client)
        return NULL;
    json_auto_t *status =
        client_request(client, joining == JOIN_AT_ONCE ? "status" : "join",
                       json_pack("{sb}", "hold", joining == JOIN_AND_HOLD), NULL, error);
    if (!status)
        return NULL;
    client->settings = settings_from(options, view->live);
    client->base.session = name;
    client->base.owes_warning = json_is_true(json_object_get(status, "temporary_work_dir"));
    client->base.description = json_to_text(status);
    if (!client->settings || !client->base.description)
        return fail_memory(error), NULL;
    return &TAKE(client)->base;
}

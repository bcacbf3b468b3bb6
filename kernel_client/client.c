#include "kernel_client/client.h"

#include "kernel_client/channel.h"
#include "kernel_client/context.h"
#include "kernel_client/direct.h"
#include "support/json.h"
#include "support/text.h"

#include <stdio.h>

#define LOOK_FOR_SOCKETS_EVERY (2 * MILLISECOND)
#define WAIT_FOR_IOPUB (10 * MILLISECOND)
#define ASK_AGAIN_AFTER SECOND
/* A kernel need not have a stdin or a control channel. */
#define WAIT_FOR_OTHER_CHANNELS SECOND
/* How many useless messages one call may throw away, so that they cannot starve a deadline. */
#define MAX_DROPPED 32

enum client_phase {
    CLIENT_CONNECTING,
    CLIENT_READY,
    CLIENT_GONE,
};

struct kernel_client {
    struct loop *loop;
    const struct connection *connection;
    /* A connection uses either these two, or else `direct`. */
    struct context *context;
    struct channel channels[CHANNEL_COUNT];
    struct direct direct;
    char session[33];
    unsigned long sent;
    enum client_phase phase;
    cellkeep_error *error;

    int64_t made_at;
    int64_t ask_at;
    int64_t answered_at;
    bool heard_iopub;
    struct message info;

    bool wants_ping;
    bool has_pulse;
    /* The latest execute_request, until its reply or its idle message; else empty. */
    char running_id[WIRE_ID_SIZE];
    /* The header of the one that is open. */
    char *input_request;

    /* What the latest news points into. */
    int next_channel;
    struct delivery delivery;
    struct message message;
    struct buffer slice;
};

struct kernel_client *kernel_client_new(struct loop *loop, const struct connection *connection,
                                        cellkeep_error **error)
{
    AUTO(kernel_client) *client = calloc(1, sizeof *client);
    if (!client)
        return fail_memory(error), NULL;
    client->loop = loop;
    client->made_at = clock_now();
    client->connection = connection;
    client->slice = BUFFER(STREAM_SLICE_SIZE);
    text_random(client->session, sizeof client->session);
    client->direct = direct_new(loop);
    if (!connection->is_direct && !(client->context = context_acquire()))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot start ZeroMQ"), NULL;
    loop_again(loop);
    return TAKE(client);
}

static void forget_message(struct kernel_client *client)
{
    message_clear(&client->message);
    delivery_clear(&client->delivery);
    buffer_free(&client->slice);
}

void kernel_client_free(struct kernel_client *client)
{
    if (!client)
        return;
    forget_message(client);
    message_clear(&client->info);
    for (int kind = 0; kind < CHANNEL_COUNT; kind++)
        channel_close(&client->channels[kind]);
    context_release(client->context);
    direct_close(&client->direct);
    free(client->input_request);
    cellkeep_error_free(client->error);
    free(client);
}

static bool send_message(struct kernel_client *client, enum channel_kind kind, const char *type,
                         const char *parent, const json_t *metadata, const json_t *content,
                         char id[WIRE_ID_SIZE])
{
    snprintf(id, WIRE_ID_SIZE, "%s_%lu", client->session, ++client->sent);
    AUTO_FREE char *header = wire_header(client->session, id, type);
    AUTO_FREE char *metadata_text = metadata ? json_to_text(metadata) : strdup("{}");
    AUTO_FREE char *content_text = json_to_text(content);
    char signature[WIRE_SIGNATURE_SIZE] = "";
    const char *texts[] = {WIRE_DELIMITER, signature, header, parent, metadata_text, content_text};
    struct frame frames[COUNT(texts)];
    for (size_t i = 0; i < COUNT(texts); i++) {
        if (!texts[i])
            return false;
        frames[i] = (struct frame){texts[i], strlen(texts[i])};
    }
    wire_sign(client->connection->key, frames + 1, signature);
    frames[1 + FRAME_SIGNATURE].size = strlen(signature);
    return client->connection->is_direct
               ? direct_send(&client->direct, kind, frames + 1)
               : channel_send(&client->channels[kind], frames, COUNT(frames));
}

bool kernel_client_send(struct kernel_client *client, enum channel_kind kind, const char *type,
                        json_t *content, json_t *metadata, char id[WIRE_ID_SIZE])
{
    json_auto_t *owned_content = content, *owned_metadata = metadata;
    char unwanted[WIRE_ID_SIZE];
    id = id ? id : unwanted;
    bool sent = send_message(client, kind, type, "{}", owned_metadata, owned_content, id);
    if (sent && text_equals(type, "execute_request")) {
        snprintf(client->running_id, sizeof client->running_id, "%s", id);
        free(TAKE(client->input_request));
    }
    return sent;
}

bool kernel_client_send_input(struct kernel_client *client, const char *value)
{
    AUTO_FREE char *request = TAKE(client->input_request);
    json_auto_t *content =
        json_pack("{ss so}", "status", "ok", "value", json_from_bytes(value, strlen(value)));
    char id[WIRE_ID_SIZE];
    return request &&
           send_message(client, CHANNEL_STDIN, "input_reply", request, NULL, content, id);
}

void kernel_client_ping(struct kernel_client *client)
{
    client->wants_ping = true;
    client->has_pulse = false;
    loop_again(client->loop);
}

bool kernel_client_has_pulse(const struct kernel_client *client)
{
    return client->has_pulse;
}

bool kernel_client_is_connected(struct kernel_client *client)
{
    return client->direct.fd >= 0 || channel_is_connected(&client->channels[CHANNEL_SHELL]);
}

/* The slower a kernel is to start, the less often it is looked for. */
static void look_again_soon(struct kernel_client *client)
{
    int64_t now = clock_now(), pause = (now - client->made_at) / 50;
    loop_due(client->loop, now + (pause > LOOK_FOR_SOCKETS_EVERY ? pause : LOOK_FOR_SOCKETS_EVERY));
}

static bool open_direct(struct kernel_client *client)
{
    if (client->direct.fd < 0 && !client->error) {
        direct_open(&client->direct, client->connection, &client->error);
        client->ask_at = 0;
    }
    if (client->direct.fd < 0)
        look_again_soon(client);
    return client->direct.fd >= 0;
}

static bool open_channel(struct kernel_client *client, enum channel_kind kind)
{
    struct channel *channel = &client->channels[kind];
    if (!channel->socket && !client->error)
        channel_open(channel, client->context->zmq, client->loop, client->connection, kind,
                     client->session, &client->error);
    if (!channel->socket)
        look_again_soon(client);
    return channel->socket && (kind == CHANNEL_IOPUB || channel_is_connected(channel));
}

static void advance_heartbeat(struct kernel_client *client)
{
    /* The empty frame is what a REQ socket would put first. */
    static const struct frame ping[] = {{"", 0}, {"ping", 4}};
    if (client->wants_ping && open_channel(client, CHANNEL_HEARTBEAT))
        client->wants_ping = !channel_send(&client->channels[CHANNEL_HEARTBEAT], ping, COUNT(ping));
}

/* IOPub drops whatever comes before the subscription has arrived, so ask for kernel_info until
 * there is both a reply and something on IOPub. */
static bool advance_handshake(struct kernel_client *client)
{
    bool open[CHANNEL_COUNT], is_direct = client->connection->is_direct;
    bool are_all_open = is_direct && open_direct(client);
    for (int kind = 0; kind < CHANNEL_HEARTBEAT; kind++)
        open[kind] = is_direct ? are_all_open : open_channel(client, (enum channel_kind)kind);
    if (!open[CHANNEL_SHELL] || !open[CHANNEL_IOPUB])
        return false;
    if (client->info.content && client->heard_iopub)
        return (open[CHANNEL_STDIN] && open[CHANNEL_CONTROL]) ||
               loop_due(client->loop, client->answered_at + WAIT_FOR_OTHER_CHANNELS);
    if (loop_due(client->loop, client->ask_at)) {
        kernel_client_send(client, CHANNEL_SHELL, "kernel_info_request", json_object(), NULL, NULL);
        client->ask_at = clock_now() + ASK_AGAIN_AFTER;
        loop_due(client->loop, client->ask_at);
    }
    return false;
}

static void note_handshake(struct kernel_client *client, enum channel_kind kind)
{
    client->heard_iopub |= kind == CHANNEL_IOPUB;
    if (kind != CHANNEL_SHELL || !text_equals(client->message.type, "kernel_info_reply"))
        return;
    message_clear(&client->info);
    client->info = client->message;
    client->message = (struct message){0};
    client->answered_at = clock_now();
    client->ask_at = client->answered_at + WAIT_FOR_IOPUB;
}

/* The channels take turns, so that a flood on one cannot hide another. Returns -1 for none. */
static int receive_any(struct kernel_client *client)
{
    if (client->connection->is_direct)
        return direct_receive(&client->direct, client->delivery.frames);
    for (int tried = 0; tried < CHANNEL_COUNT; tried++) {
        int kind = client->next_channel;
        client->next_channel = (kind + 1) % CHANNEL_COUNT;
        if (channel_receive(&client->channels[kind], &client->delivery))
            return kind;
    }
    return -1;
}

static bool next_slice(struct kernel_client *client, struct kernel_news *news)
{
    if (!stream_text_read(&client->message.stream, &client->slice))
        return false;
    news->type = KERNEL_TEXT;
    news->is_stderr = client->message.stream.is_stderr;
    news->text = client->slice.data;
    news->size = client->slice.size;
    return true;
}

static bool ends_running_code(const struct kernel_client *client, const struct message *message)
{
    return text_equals(message->parent_id, client->running_id) &&
           (text_equals(message->type, "execute_reply") ||
            text_equals(json_text_or(message->content, "execution_state", NULL), "idle"));
}

static bool present_message(struct kernel_client *client, struct kernel_news *news)
{
    const struct message *message = &client->message;
    if (message->stream.next)
        return next_slice(client, news);
    news->type = KERNEL_MESSAGE;
    if (text_equals(message->type, "input_request")) {
        const struct frame *header = &client->delivery.frames[FRAME_HEADER];
        free(client->input_request);
        client->input_request = strndup(header->data, header->size);
    } else if (*client->running_id && ends_running_code(client, message)) {
        *client->running_id = '\0';
        free(TAKE(client->input_request));
    }
    const json_t *text = json_object_get(message->content, "text");
    if (text_equals(message->type, "stream") && json_is_text(text)) {
        news->type = KERNEL_TEXT;
        news->is_stderr = text_equals(json_text_or(message->content, "name", NULL), "stderr");
        news->text = json_string_value(text);
        news->size = json_string_length(text);
    }
    return true;
}

static bool next_change(struct kernel_client *client, struct kernel_news *news)
{
    advance_heartbeat(client);
    if (client->phase == CLIENT_CONNECTING && advance_handshake(client)) {
        client->phase = CLIENT_READY;
        *news = (struct kernel_news){.type = KERNEL_READY, .message = &client->info};
        return true;
    }
    if (client->phase == CLIENT_GONE)
        return false;
    if (client->error)
        *news = (struct kernel_news){.type = KERNEL_FAILED, .error = client->error};
    else if (client->phase == CLIENT_READY && !kernel_client_is_connected(client))
        *news = (struct kernel_news){.type = KERNEL_DISCONNECTED};
    else
        return false;
    client->phase = CLIENT_GONE;
    return true;
}

bool kernel_client_next(struct kernel_client *client, struct kernel_news *news)
{
    *news = (struct kernel_news){.message = &client->message};
    /* A request that came after its code's end, as from a thread, is answered at once or never. */
    if (!*client->running_id)
        free(TAKE(client->input_request));
    if (next_slice(client, news))
        return true;
    for (int dropped = 0; dropped < MAX_DROPPED; dropped++) {
        forget_message(client);
        int kind = receive_any(client);
        if (kind < 0)
            return next_change(client, news);
        client->has_pulse |= kind == CHANNEL_HEARTBEAT;
        bool is_whole = client->connection->is_direct || client->delivery.count == FRAME_COUNT;
        if (!is_whole ||
            !wire_parse(client->connection->key, client->delivery.frames, &client->message))
            continue;
        if (client->phase == CLIENT_CONNECTING)
            note_handshake(client, (enum channel_kind)kind);
        else if (present_message(client, news))
            return true;
    }
    loop_again(client->loop);
    return client->phase == CLIENT_CONNECTING && next_change(client, news);
}

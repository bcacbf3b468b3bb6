#include "cli/verbs/jupyter/sockets.h"

#include "support/base64.h"
#include "support/files.h"
#include "support/json.h"
#include "support/jupyter_frames.h"
#include "support/text.h"

#include <zmq.h>

#define MOST_FRAMES 1024
#define MOST_UNSENT 100000
#define LINGER_MILLISECONDS 500

static const char *key_of(const struct jupyter_sockets *sockets)
{
    return json_text_or(sockets->settings, "key", "");
}

static cellkeep_status bind_channel(struct jupyter_sockets *sockets, enum jupyter_channel channel,
                                    cellkeep_error **error)
{
    static const char *const ports[] = {"shell_port", "control_port", "stdin_port", "hb_port",
                                        "iopub_port"};
    const char *transport = json_text_or(sockets->settings, "transport", "tcp");
    AUTO_FREE char *address =
        text_format("%s://%s%c%lld", transport, json_text_or(sockets->settings, "ip", ""),
                    text_equals(transport, "tcp") ? ':' : '-',
                    json_integer_value(json_object_get(sockets->settings, ports[channel])));
    void *socket = sockets->channels[channel] =
        zmq_socket(sockets->context, channel == JUPYTER_IOPUB ? ZMQ_PUB : ZMQ_ROUTER);
    if (!address || !socket)
        return fail_memory(error);
    zmq_setsockopt(socket, ZMQ_LINGER, &(int){LINGER_MILLISECONDS}, sizeof(int));
    zmq_setsockopt(socket, ZMQ_SNDHWM, &(int){MOST_UNSENT}, sizeof(int));
    if (channel != JUPYTER_IOPUB)
        zmq_setsockopt(socket, ZMQ_ROUTER_HANDOVER, &(int){1}, sizeof(int));
    if (zmq_bind(socket, address) < 0)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot listen at %s", address);
    return CELLKEEP_OK;
}

cellkeep_status jupyter_open(struct jupyter_sockets *sockets, const char *connection_file,
                             cellkeep_error **error)
{
    *sockets = (struct jupyter_sockets){0};
    AUTO_BUFFER text = BUFFER(MIB);
    if (!file_read(connection_file, &text))
        return fail_errno(error, CELLKEEP_INVALID, "cannot read %s", connection_file);
    sockets->settings = json_read(buffer_text(&text), text.size, NULL);
    /* Without a key, any local user could run code in the session. */
    if (!*key_of(sockets) ||
        !text_equals(json_text_or(sockets->settings, "signature_scheme", "hmac-sha256"),
                     "hmac-sha256"))
        return fail(error, CELLKEEP_INVALID,
                    "%s is not a connection file with a key for hmac-sha256", connection_file);
    if (!(sockets->context = zmq_ctx_new()))
        return fail_memory(error);
    text_random(sockets->session, sizeof sockets->session);
    for (enum jupyter_channel channel = 0; channel < JUPYTER_CHANNELS; channel++)
        TRY(bind_channel(sockets, channel, error));
    return CELLKEEP_OK;
}

void jupyter_close(struct jupyter_sockets *sockets)
{
    for (size_t i = 0; i < JUPYTER_CHANNELS; i++)
        if (sockets->channels[i])
            zmq_close(sockets->channels[i]);
    if (sockets->context)
        zmq_ctx_term(sockets->context);
    json_decref(sockets->settings);
}

static json_t *as_base64(const struct frame *frames, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, base64_encode(frames[i].data, frames[i].size));
    return array;
}

static json_t *as_json(const struct frame *frame)
{
    return json_read(frame->data, frame->size, NULL);
}

static bool is_delimiter(const struct frame *frame)
{
    return frame->size == strlen(WIRE_DELIMITER) &&
           memcmp(frame->data, WIRE_DELIMITER, frame->size) == 0;
}

static json_t *read_message(const struct jupyter_sockets *sockets, const struct frame *frames,
                            size_t count)
{
    size_t route = 0;
    while (route < count && !is_delimiter(&frames[route]))
        route++;
    size_t buffers = route + 1 + FRAME_COUNT;
    if (buffers > count || !wire_is_authentic(key_of(sockets), frames + route + 1))
        return NULL;
    const struct frame *parts = frames + route + 1;
    return json_pack("{so so so so so}", "route", as_base64(frames, route), "header",
                     as_json(&parts[FRAME_HEADER]), "metadata", as_json(&parts[FRAME_METADATA]),
                     "content", as_json(&parts[FRAME_CONTENT]), "buffers",
                     as_base64(frames + buffers, count - buffers));
}

json_t *jupyter_receive(struct jupyter_sockets *sockets, enum jupyter_channel channel)
{
    static zmq_msg_t kept[MOST_FRAMES + 1];
    static struct frame frames[MOST_FRAMES + 1];
    json_t *message = NULL;
    while (!message) {
        size_t count = 0;
        for (bool has_more = true; has_more; count += count < MOST_FRAMES) {
            zmq_msg_t *frame = &kept[count];
            zmq_msg_init(frame);
            if (zmq_msg_recv(frame, sockets->channels[channel], ZMQ_DONTWAIT) < 0)
                return NULL;
            frames[count] = (struct frame){zmq_msg_data(frame), zmq_msg_size(frame)};
            has_more = zmq_msg_more(frame);
            if (count == MOST_FRAMES)
                zmq_msg_close(frame);
        }
        message = count < MOST_FRAMES ? read_message(sockets, frames, count) : NULL;
        while (count)
            zmq_msg_close(&kept[--count]);
    }
    return message;
}

void jupyter_echo_heartbeats(struct jupyter_sockets *sockets)
{
    void *socket = sockets->channels[JUPYTER_HEARTBEAT];
    zmq_msg_t frame;
    zmq_msg_init(&frame);
    while (zmq_msg_recv(&frame, socket, ZMQ_DONTWAIT) >= 0)
        zmq_msg_send(&frame, socket, ZMQ_DONTWAIT | (zmq_msg_more(&frame) ? ZMQ_SNDMORE : 0));
    zmq_msg_close(&frame);
}

/* What is not base64 goes as an empty frame. */
static void send_decoded(void *socket, const json_t *array, bool ends_message)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *text = json_array_get(array, i);
        AUTO_BUFFER bytes = BUFFER(json_string_length(text));
        if (json_string_length(text))
            base64_decode(&bytes, json_string_value(text), json_string_length(text));
        bool is_last = ends_message && i + 1 == json_array_size(array);
        zmq_send(socket, bytes.data, bytes.size, is_last ? 0 : ZMQ_SNDMORE);
    }
}

static char *object_text(const json_t *value)
{
    return json_is_object(value) ? json_to_text(value) : NULL;
}

void jupyter_send(struct jupyter_sockets *sockets, enum jupyter_channel channel,
                  const json_t *parent, json_t *message)
{
    json_auto_t *own = message;
    const char *type = json_text_or(own, "type", "");
    AUTO_FREE char *id = text_format("%s_%zu", sockets->session, ++sockets->sent);
    char *texts[FRAME_COUNT] = {
        [FRAME_HEADER] = id ? wire_header(sockets->session, id, type) : NULL,
        [FRAME_PARENT] = object_text(json_object_get(parent, "header")),
        [FRAME_METADATA] = object_text(json_object_get(own, "metadata")),
        [FRAME_CONTENT] = object_text(json_object_get(own, "content")),
    };
    char signature[WIRE_SIGNATURE_SIZE];
    struct frame frames[FRAME_COUNT] = {{signature, sizeof signature - 1}};
    for (size_t i = FRAME_HEADER; i < FRAME_COUNT; i++) {
        frames[i].data = texts[i] ? texts[i] : "{}";
        frames[i].size = strlen(frames[i].data);
    }
    wire_sign(key_of(sockets), frames, signature);
    void *socket = sockets->channels[channel];
    const json_t *buffers = json_object_get(own, "buffers");
    if (channel == JUPYTER_IOPUB)
        zmq_send(socket, type, strlen(type), ZMQ_SNDMORE);
    else
        send_decoded(socket, json_object_get(parent, "route"), false);
    zmq_send(socket, WIRE_DELIMITER, strlen(WIRE_DELIMITER), ZMQ_SNDMORE);
    for (size_t i = 0; i < FRAME_COUNT; i++) {
        bool has_more = i + 1 < FRAME_COUNT || json_array_size(buffers);
        zmq_send(socket, frames[i].data, frames[i].size, has_more ? ZMQ_SNDMORE : 0);
        free(texts[i]);
    }
    send_decoded(socket, buffers, true);
}

const char *jupyter_type_of(const json_t *message)
{
    return json_text_or(json_object_get(message, "header"), "msg_type", "");
}

#include "cli/verbs/jupyter/sockets.h"

#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <sodium.h>
#include <time.h>
#include <zmq.h>

#define DELIMITER "<IDS|MSG>"
#define SIGNATURE_SIZE (2 * crypto_auth_hmacsha256_BYTES + 1)
#define MOST_FRAMES 1024
#define MOST_UNSENT 100000
#define LINGER_MILLISECONDS 500
#define BASE64 sodium_base64_VARIANT_ORIGINAL

/* The frames that are signed. */
enum {
    HEADER,
    PARENT,
    METADATA,
    CONTENT,
    PARTS
};

struct part {
    const char *data;
    size_t size;
};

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
    if (!*json_text_or(sockets->settings, "key", "") ||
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

static void sign(const struct jupyter_sockets *sockets, const struct part parts[PARTS],
                 char signature[SIGNATURE_SIZE])
{
    const char *key = json_text_or(sockets->settings, "key", "");
    unsigned char digest[crypto_auth_hmacsha256_BYTES];
    crypto_auth_hmacsha256_state state;
    crypto_auth_hmacsha256_init(&state, (const unsigned char *)key, strlen(key));
    for (size_t i = 0; i < PARTS; i++)
        crypto_auth_hmacsha256_update(&state, (const unsigned char *)parts[i].data, parts[i].size);
    crypto_auth_hmacsha256_final(&state, digest);
    sodium_bin2hex(signature, SIGNATURE_SIZE, digest, sizeof digest);
}

static json_t *as_base64(const struct part *parts, size_t count)
{
    json_t *array = json_array();
    for (const struct part *part = parts; part < parts + count; part++) {
        size_t size = sodium_base64_ENCODED_LEN(part->size, BASE64);
        AUTO_FREE char *text = malloc(size);
        if (text)
            sodium_bin2base64(text, size, (const unsigned char *)part->data, part->size, BASE64);
        json_array_append_new(array, json_string_nocheck(text));
    }
    return array;
}

static json_t *read_message(const struct jupyter_sockets *sockets, const struct part *frames,
                            size_t count)
{
    size_t route = 0;
    while (route < count && (frames[route].size != strlen(DELIMITER) ||
                             memcmp(frames[route].data, DELIMITER, strlen(DELIMITER)) != 0))
        route++;
    if (route + 2 + PARTS > count)
        return NULL;
    const struct part *given = &frames[route + 1], *parts = given + 1;
    char signature[SIGNATURE_SIZE];
    sign(sockets, parts, signature);
    if (given->size != strlen(signature) || sodium_memcmp(given->data, signature, given->size))
        return NULL;
    return json_pack("{so so so so so}", "route", as_base64(frames, route), "header",
                     json_read(parts[HEADER].data, parts[HEADER].size, NULL), "metadata",
                     json_read(parts[METADATA].data, parts[METADATA].size, NULL), "content",
                     json_read(parts[CONTENT].data, parts[CONTENT].size, NULL), "buffers",
                     as_base64(parts + PARTS, count - route - 2 - PARTS));
}

json_t *jupyter_receive(struct jupyter_sockets *sockets, enum jupyter_channel channel)
{
    static zmq_msg_t kept[MOST_FRAMES + 1];
    static struct part frames[MOST_FRAMES + 1];
    json_t *message = NULL;
    while (!message) {
        size_t count = 0;
        for (bool has_more = true; has_more; count += count < MOST_FRAMES) {
            zmq_msg_t *frame = &kept[count];
            zmq_msg_init(frame);
            if (zmq_msg_recv(frame, sockets->channels[channel], ZMQ_DONTWAIT) < 0)
                return NULL;
            frames[count] = (struct part){zmq_msg_data(frame), zmq_msg_size(frame)};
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
        size_t length = json_string_length(text), size = 0;
        AUTO_FREE unsigned char *bytes = malloc(length + 1);
        if (bytes && length)
            sodium_base642bin(bytes, length, json_string_value(text), length, NULL, &size, NULL,
                              BASE64);
        bool is_last = ends_message && i + 1 == json_array_size(array);
        zmq_send(socket, bytes, size, is_last ? 0 : ZMQ_SNDMORE);
    }
}

static json_t *make_header(struct jupyter_sockets *sockets, const char *type)
{
    struct timespec now;
    struct tm fields;
    char date[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &fields));
    return json_pack("{so ss ss ss so ss}", "msg_id",
                     json_sprintf("%s_%zu", sockets->session, ++sockets->sent), "msg_type", type,
                     "username", "kernel", "session", sockets->session, "date",
                     json_sprintf("%s.%06ldZ", date, now.tv_nsec / 1000), "version", "5.3");
}

void jupyter_send(struct jupyter_sockets *sockets, enum jupyter_channel channel,
                  const json_t *parent, json_t *message)
{
    json_auto_t *own = message;
    const char *type = json_text_or(own, "type", "");
    json_auto_t *header = make_header(sockets, type);
    const json_t *values[PARTS] = {header, json_object_get(parent, "header"),
                                   json_object_get(own, "metadata"),
                                   json_object_get(own, "content")};
    char *texts[PARTS], signature[SIGNATURE_SIZE];
    struct part parts[PARTS];
    for (size_t i = 0; i < PARTS; i++) {
        texts[i] = json_is_object(values[i]) ? json_to_text(values[i]) : NULL;
        parts[i].data = texts[i] ? texts[i] : "{}";
        parts[i].size = strlen(parts[i].data);
    }
    sign(sockets, parts, signature);
    void *socket = sockets->channels[channel];
    const json_t *buffers = json_object_get(own, "buffers");
    if (channel == JUPYTER_IOPUB)
        zmq_send(socket, type, strlen(type), ZMQ_SNDMORE);
    else
        send_decoded(socket, json_object_get(parent, "route"), false);
    zmq_send(socket, DELIMITER, strlen(DELIMITER), ZMQ_SNDMORE);
    zmq_send(socket, signature, strlen(signature), ZMQ_SNDMORE);
    for (size_t i = 0; i < PARTS; i++) {
        bool has_more = i + 1 < PARTS || json_array_size(buffers);
        zmq_send(socket, parts[i].data, parts[i].size, has_more ? ZMQ_SNDMORE : 0);
        free(texts[i]);
    }
    send_decoded(socket, buffers, true);
}

const char *jupyter_type_of(const json_t *message)
{
    return json_text_or(json_object_get(message, "header"), "msg_type", "");
}

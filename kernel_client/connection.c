#include "kernel_client/connection.h"

#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <zmq.h>

static const char *const port_names[CHANNEL_COUNT] = {"shell_port", "iopub_port", "stdin_port",
                                                      "control_port", "hb_port"};

static struct connection *connection_new(bool ipc, const char *address, const char *key,
                                         cellkeep_error **error)
{
    char fresh_key[65];
    text_random(fresh_key, sizeof fresh_key);
    AUTO(connection) *connection = calloc(1, sizeof *connection);
    if (!connection)
        return fail_memory(error), NULL;
    for (int kind = 0; kind < CHANNEL_COUNT; kind++) {
        connection->ports[kind] = kind + 1;
        connection->reserved[kind] = -1;
    }
    connection->ipc = ipc;
    connection->address = strdup(address);
    connection->key = strdup(key ? key : fresh_key);
    if (!connection->address || !connection->key)
        return fail_memory(error), NULL;
    return TAKE(connection);
}

struct connection *connection_new_ipc(const char *prefix, cellkeep_error **error)
{
    return connection_new(true, prefix, NULL, error);
}

/* The socket is bound but never listens, so the kernel, with SO_REUSEADDR too, can bind beside it.
 */
static bool reserve_port(int *fd, int *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    *fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (*fd < 0 || bind(*fd, (struct sockaddr *)&address, size) < 0 ||
        setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        getsockname(*fd, (struct sockaddr *)&address, &size) < 0)
        return false;
    *port = ntohs(address.sin_port);
    return true;
}

struct connection *connection_new_tcp(cellkeep_error **error)
{
    AUTO(connection) *connection = connection_new(false, "127.0.0.1", NULL, error);
    for (int kind = 0; connection && kind < CHANNEL_COUNT; kind++)
        if (!reserve_port(&connection->reserved[kind], &connection->ports[kind]))
            return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot get a port on 127.0.0.1"), NULL;
    return TAKE(connection);
}

cellkeep_status connection_encrypt(struct connection *connection, cellkeep_error **error)
{
    if (zmq_curve_keypair(connection->public_key, connection->secret_key) < 0)
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "--transport tcp needs a libzmq that was built with CurveZMQ");
    return CELLKEEP_OK;
}

static const char *find_fault(const json_t *file)
{
    if (!json_is_object(file))
        return "it is not a JSON object";
    if (!text_among(json_text_or(file, "transport", "tcp"), "tcp ipc"))
        return "its transport is neither tcp nor ipc";
    if (!text_equals(json_text_or(file, "signature_scheme", "hmac-sha256"), "hmac-sha256"))
        return "its signature_scheme is not hmac-sha256";
    size_t size = strlen(json_text_or(file, "curve_publickey", ""));
    if ((size && size != CURVE_KEY_SIZE - 1) ||
        strlen(json_text_or(file, "curve_secretkey", "")) != size)
        return "its curve_publickey and curve_secretkey are not both 40 characters";
    for (int kind = 0; kind < CHANNEL_COUNT; kind++) {
        json_int_t port = json_integer_value(json_object_get(file, port_names[kind]));
        if (port < 1 || port > UINT16_MAX)
            return "it lacks one of the five ports";
    }
    return NULL;
}

struct connection *connection_read(const char *path, cellkeep_error **error)
{
    AUTO_BUFFER text = BUFFER(MIB);
    if (!file_read(path, &text))
        return fail_errno(error, CELLKEEP_INVALID, "cannot read the connection file %s", path),
               NULL;
    json_auto_t *file = json_read(buffer_text(&text), text.size, NULL);
    const char *fault = find_fault(file);
    if (fault)
        return fail(error, CELLKEEP_INVALID, "cannot use the connection file %s: %s", path, fault),
               NULL;
    const char *address = json_text_or(file, "ip", "127.0.0.1");
    bool ipc = text_equals(json_text_or(file, "transport", NULL), "ipc");
    if (!ipc && text_among(address, "0.0.0.0 *"))
        address = "127.0.0.1";
    struct connection *connection =
        connection_new(ipc, address, json_text_or(file, "key", ""), error);
    if (!connection)
        return NULL;
    for (int kind = 0; kind < CHANNEL_COUNT; kind++)
        connection->ports[kind] = (int)json_integer_value(json_object_get(file, port_names[kind]));
    snprintf(connection->public_key, CURVE_KEY_SIZE, "%s",
             json_text_or(file, "curve_publickey", ""));
    snprintf(connection->secret_key, CURVE_KEY_SIZE, "%s",
             json_text_or(file, "curve_secretkey", ""));
    return connection;
}

char *connection_to_text(const struct connection *connection, const char *address)
{
    json_auto_t *file =
        json_pack("{ss ss ss ss}", "transport", connection->ipc ? "ipc" : "tcp", "ip", address,
                  "key", connection->key, "signature_scheme", "hmac-sha256");
    for (int kind = 0; kind < CHANNEL_COUNT; kind++)
        json_object_set_new(file, port_names[kind], json_integer(connection->ports[kind]));
    if (connection->is_direct)
        json_object_set_new(file, "cellkeep_direct", json_true());
    if (*connection->public_key)
        json_object_update_new(file, json_pack("{ss ss}", "curve_publickey", connection->public_key,
                                               "curve_secretkey", connection->secret_key));
    return json_to_text(file);
}

int connection_socket_count(const struct connection *connection)
{
    return connection->is_direct ? 1 : CHANNEL_COUNT;
}

char *connection_socket_path(const struct connection *connection, enum channel_kind kind)
{
    return text_format("%s-%d", connection->address, connection->ports[kind]);
}

cellkeep_status connection_pin_socket(const struct connection *connection, enum channel_kind kind,
                                      int *pin, cellkeep_error **error)
{
    AUTO_FREE char *path = connection_socket_path(connection, kind);
    if (!path)
        return fail_memory(error);
    AUTO_CLOSE int fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fd < 0 && errno == ENOENT)
        return CELLKEEP_OK;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot reach the kernel at %s", path);
    if (!S_ISSOCK(status.st_mode))
        return fail(error, CELLKEEP_UNAVAILABLE, "the kernel's %s is not a socket", path);
    *pin = take_descriptor(&fd);
    return CELLKEEP_OK;
}

void connection_free(struct connection *connection)
{
    if (!connection)
        return;
    for (int kind = 0; kind < CHANNEL_COUNT; kind++)
        close_descriptor(&connection->reserved[kind]);
    free(connection->address);
    free(connection->key);
    free(connection);
}

#include "servers/http/listener.h"

#include "servers/http/fields.h"
#include "servers/http/routes.h"
#include "support/files.h"
#include "support/text.h"

#include <fcntl.h>
#include <math.h>
#include <netdb.h>
#include <stdio.h>

/* Beyond those that serve owners: room to read a request and refuse it. As many again may be
 * closing. */
#define SPARE_CONNECTIONS 128
/* For each connection's headers, and the pieces of its body. */
#define CONNECTION_MEMORY (32 * KIB)
#define TLS_VERSIONS "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"

static cellkeep_status open_socket(const char *where, int *fd, cellkeep_error **error)
{
    struct authority authority;
    if (!field_read_authority(where, &authority) || authority.port < 0)
        return fail(error, CELLKEEP_INVALID,
                    "--listen takes HOST:PORT, such as 127.0.0.1:8765 or [::]:8765, not '%s'",
                    where);
    struct addrinfo *found;
    int failure = getaddrinfo(authority.host, strrchr(where, ':') + 1,
                              &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (failure)
        return fail(error, CELLKEEP_INVALID, "cannot listen on %s: %s", where,
                    gai_strerror(failure));
    *fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool listens = *fd >= 0 &&
                   setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                   bind(*fd, found->ai_addr, found->ai_addrlen) == 0 && listen(*fd, SOMAXCONN) == 0;
    freeaddrinfo(found);
    return listens ? CELLKEEP_OK
                   : fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot listen on %s", where);
}

static void announce(struct http_server *server, int fd)
{
    const struct http_settings *settings = server->settings;
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    if (getsockname(fd, (struct sockaddr *)&address, &size) == 0)
        getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV);
    if (!settings->key_file && !text_starts(host, "127.") && !text_equals(host, "::1"))
        settings->notice("tokens and code cross the network in the clear; give --tls-cert and "
                         "--tls-key, unless a proxy in front does TLS");
    server->port = (unsigned)strtoul(port, NULL, 10);
    bool has_colons = strchr(host, ':');
    settings->notice("listening on %s://%s%s%s:%s/mcp", settings->key_file ? "https" : "http",
                     has_colons ? "[" : "", host, has_colons ? "]" : "", port);
}

static cellkeep_status read_pem(const char *path, struct buffer *text, cellkeep_error **error)
{
    if (!file_read(path, text))
        return fail_errno(error, CELLKEEP_INVALID, "cannot read %s", path);
    if (!strstr(buffer_text(text), "-----BEGIN "))
        return fail(error, CELLKEEP_INVALID, "%s is not PEM, as UTF-8 or ASCII", path);
    return CELLKEEP_OK;
}

/* Each part of a path is unescaped by itself, once it has been split. */
static size_t leave_escaped(void *unused, struct MHD_Connection *connection, char *text)
{
    (void)unused, (void)connection;
    return strlen(text);
}

static cellkeep_status start(struct http_server *server, struct MHD_Daemon **daemon,
                             cellkeep_error **error)
{
    const struct http_settings *settings = server->settings;
    bool has_tls = settings->key_file;
    AUTO_BUFFER certificate = BUFFER(MIB), key = BUFFER(MIB);
    if (has_tls) {
        TRY(read_pem(settings->certificate_file, &certificate, error));
        TRY(read_pem(settings->key_file, &key, error));
    }
    AUTO_CLOSE int fd = -1;
    TRY(open_socket(settings->listen, &fd, error));
    size_t capacity = settings->limits[LIMIT_CONNECTIONS].total + SPARE_CONNECTIONS;
    connections_init(&server->connections, capacity);
    /* libmicrohttpd closes its own, sometimes also when it fails. */
    int given = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, given},
        {MHD_OPTION_CONNECTION_LIMIT, (intptr_t)(capacity + SPARE_CONNECTIONS)},
        {MHD_OPTION_CONNECTION_TIMEOUT, (intptr_t)ceil(settings->connection_timeout)},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)connections_note, &server->connections},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)routes_complete},
        {MHD_OPTION_UNESCAPE_CALLBACK, (intptr_t)leave_escaped},
        {has_tls ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, certificate.data},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, key.data},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_VERSIONS},
        {MHD_OPTION_END},
    };
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
                     (has_tls ? MHD_USE_TLS : 0);
    if (given >= 0)
        *daemon = microhttpd.start_daemon(flags, 0, NULL, NULL, routes_handle, server,
                                          MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    if (!*daemon && has_tls)
        return fail(
            error, CELLKEEP_INVALID,
            "cannot serve TLS: %s must be a certificate, and %s its key, without a password",
            settings->certificate_file, settings->key_file);
    if (!*daemon)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot start the server");
    announce(server, fd);
    return CELLKEEP_OK;
}

struct MHD_Daemon *listener_start(struct http_server *server, cellkeep_error **error)
{
    struct MHD_Daemon *daemon = NULL;
    start(server, &daemon, error);
    return daemon;
}

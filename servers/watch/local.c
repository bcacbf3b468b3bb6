#include "servers/watch/local.h"

#include "servers/http/listener.h"
#include "servers/watch/routes.h"
#include "support/text.h"
#include "support/waiting.h"

#include <sodium.h>

#define TOKEN_SIZE 48

static void say_nothing(const char *format, ...)
{
    (void)format;
}

static struct http_settings settings_for(const char *listen)
{
    static const char *none[] = {NULL};
    return (struct http_settings){
        .limits =
            {
                [LIMIT_CALLS] = {64, 64},
                [LIMIT_CONNECTIONS] = {128, 128},
                [LIMIT_REQUEST_SIZE] = {32 * MIB, 32 * MIB},
                [LIMIT_UPLOAD_SIZE] = {4 * GIB, 4 * GIB},
                [LIMIT_DOWNLOAD_SIZE] = {4 * GIB, 4 * GIB},
            },
        .listen = listen,
        .server_names = none,
        .origins = none,
        .connection_timeout = 120,
        .find_page = watch_find_route,
        .has_only_pages = true,
        .notice = say_nothing,
    };
}

cellkeep_status watch_serve_locally(unsigned port, void (*on_ready)(const char *url, void *data),
                                    void *data, int stop_fd, cellkeep_error **error)
{
    TRY(microhttpd_load(error));
    if (sodium_init() < 0)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot start the server");
    char token[TOKEN_SIZE + 1];
    text_random(token, sizeof token);
    AUTO_FREE char *listen = text_format("127.0.0.1:%u", port);
    AUTO_FREE char *line = text_format(SOLE_OWNER " %s", token);
    if (!listen || !line)
        return fail_memory(error);
    AUTO_FREE struct tokens *tokens = tokens_parse(line, strlen(line), error);
    if (!tokens)
        return CELLKEEP_UNAVAILABLE;

    struct http_settings settings = settings_for(listen);
    struct http_server server = {.settings = &settings};
    struct owner owner = {.name = SOLE_OWNER, .owners = &server.owners, .references = 1};
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        owner.quotas[limit].limit = settings.limits[limit].each_owner;
    owners_init(&server.owners, &settings);
    server.owners.tokens = tokens;
    server.owners.list = (struct owner_list){(struct owner *[]){&owner}, 1};
    journal_init(&server.journal, -1);

    struct MHD_Daemon *daemon = listener_start(&server, error);
    if (daemon) {
        AUTO_FREE char *url =
            text_format("http://127.0.0.1:%u/watch/#token=%s", server.port, token);
        on_ready(url ? url : "", data);
        for (struct pollfd stop = {stop_fd, POLLIN}; !stop.revents;)
            poll_until(&stop, 1, NEVER);
        server.is_draining = true;
        microhttpd.stop_daemon(daemon);
    }
    journal_free(&server.journal);
    return daemon ? CELLKEEP_OK : CELLKEEP_UNAVAILABLE;
}

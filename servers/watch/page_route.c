#include "servers/watch/routes.h"

#include "support/embedded.h"
#include "support/handles.h"
#include "support/text.h"

#define ROOT "/watch"

#define PAGE_POLICY                                                                                \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; "        \
    "connect-src 'self'; frame-src 'self'; frame-ancestors 'none'; base-uri 'none'; "              \
    "form-action 'none'"
/* A kernel's HTML is put into this. It has styles, and can neither run nor fetch anything. */
#define FRAME_POLICY                                                                               \
    "sandbox allow-same-origin; default-src 'none'; style-src 'unsafe-inline'; img-src data:; "    \
    "frame-ancestors 'self'; base-uri 'none'; form-action 'none'"

extern const struct embedded_file watch_files[];

static const struct embedded_file *find_file(const char *name)
{
    for (const struct embedded_file *file = watch_files; file->name; file++)
        if (text_equals(strrchr(file->name, '/') + 1, name))
            return file;
    return NULL;
}

static const char *type_of(const char *name)
{
    return text_ends(name, ".js")     ? "text/javascript; charset=utf-8"
           : text_ends(name, ".css")  ? "text/css; charset=utf-8"
           : text_ends(name, ".svg")  ? "image/svg+xml"
           : text_ends(name, ".html") ? "text/html; charset=utf-8"
                                      : "text/plain; charset=utf-8";
}

static bool begin(struct exchange *exchange, const char *url)
{
    if (text_equals(url, ROOT))
        return true;
    const char *name = url + strlen(ROOT "/");
    exchange->data = (void *)find_file(*name ? name : "index.html");
    return exchange->data ||
           refuse(&exchange->refusal, MHD_HTTP_NOT_FOUND, "path", "the page has no such file");
}

static bool serve(struct exchange *exchange)
{
    const struct embedded_file *file = exchange->data;
    /* Relative, as all the page's addresses are, for a proxy that adds a prefix. */
    if (!file)
        return exchange_respond_text(exchange, MHD_HTTP_FOUND, NULL, "",
                                     (struct header[]){{"Location", "watch/"}, {0}});
    if (text_ends(file->name, "/index.html"))
        exchange->policy = PAGE_POLICY;
    else if (text_ends(file->name, "/frame.html"))
        exchange->policy = FRAME_POLICY;
    const struct header headers[] = {
        {"Referrer-Policy", "no-referrer"},
        {"X-DNS-Prefetch-Control", "off"},
        {"Cross-Origin-Opener-Policy", text_ends(file->name, "/index.html") ? "same-origin" : NULL},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {0},
    };
    struct MHD_Response *response = microhttpd.create_response_from_buffer(
        embedded_size(file), (void *)file->data, MHD_RESPMEM_PERSISTENT);
    return exchange_respond(exchange, MHD_HTTP_OK, type_of(file->name), response, headers);
}

const struct route watch_page_route = {
    .path = ROOT,
    .methods = "GET, HEAD",
    .is_public = true,
    .is_for_own_page = true,
    .begin = begin,
    .serve = serve,
};

const struct route *watch_find_route(const char *url)
{
    if (text_starts(url, watch_action_route.path))
        return &watch_action_route;
    return text_equals(url, ROOT) || text_starts(url, ROOT "/") ? &watch_page_route : NULL;
}

/* Of a request to the proxy, nothing goes on that a server or another proxy could read as more than
 * was checked; and its body is the same however it is cut. */
#include "executors/gateway/request.h"
#include "support/curl.h"
#include "tests/fuzz/fuzz.h"

static struct body first_body;

static void play_body(struct buffer *log, const char *data, size_t size, bool cut)
{
    struct body body = first_body;
    AUTO_BUFFER input = BUFFER(GIB);
    for (size_t at = 0, piece; at < size; at += piece) {
        piece = cut ? piece_size(data + at, size - at) : size;
        buffer_append(&input, data + at, piece);
        char content[64];
        for (size_t got; (got = body_take(&body, &input, content, sizeof content));)
            buffer_append(log, content, got);
    }
    buffer_printf(log, " %d", body.step);
}

/* libcurl makes the connection, so it must find the same host in the URL that it is given. */
static void check_target(const struct target *target, const char *path)
{
    AUTO_FREE char *text = text_format("%s:%d", target->host, target->port);
    struct target again;
    REQUIRE(target_parse(&again, text, strlen(text)));
    REQUIRE(text_equals(again.host, target->host) && again.port == target->port);
    REQUIRE(!target_is_loopback(target) || !target_is_public(target));

    const struct libcurl *curl = libcurl_find();
    AUTO_FREE char *whole = text_format("http://%s/%s", text, path ? path : "");
    CURLU *url = curl->url();
    char *host = NULL;
    if (curl->url_set(url, CURLUPART_URL, whole, 0) == CURLUE_OK &&
        curl->url_get(url, CURLUPART_HOST, &host, 0) == CURLUE_OK)
        REQUIRE(text_equals(host, target->host));
    curl->free(host);
    curl->url_cleanup(url);
}

void fuzz(const char *data, size_t size)
{
    size_t head_size = request_head_size(data, size);
    if (!head_size)
        return;
    AUTO_FREE char *head = malloc(head_size);
    memcpy(head, data, head_size);
    struct request request;
    const char *fault = request_parse(&request, head, head_size);
    if (fault)
        return;
    REQUIRE(!request.path == text_equals(request.method, "CONNECT"));
    REQUIRE(!strpbrk(request.method, " \t\r\n") &&
            !(request.path && strpbrk(request.path, " \t\r\n")));
    check_target(&request.target, request.path);
    for (size_t i = 0; i < request.header_count; i++) {
        const struct header *header = &request.headers[i];
        REQUIRE(!strpbrk(header->name, " \t\r\n:;") && !strpbrk(header->value, "\r\n"));
        REQUIRE(strcasecmp(header->name, "host") != 0 &&
                strcasecmp(header->name, "content-length") != 0);
    }
    first_body = request.body;
    require_same_when_cut(play_body, data + head_size, size - head_size);
}

#include "executors/gateway/plain_http.h"

#include "executors/gateway/onward.h"
#include "support/text.h"

#include <stdio.h>
#include <strings.h>

#define CONTINUE "HTTP/1.1 100 Continue\r\n\r\n"
#define LAST_CHUNK "0\r\n\r\n"

struct exchange {
    struct onward onward;
    struct client *client;
    struct request *request;
    /* The answer's, until it is whole and has been sent. */
    struct buffer head;
    bool has_sent_head;
    /* libcurl takes chunks apart. Without new ones, a body that was cut short would look whole. */
    bool is_chunked;
};

static size_t give_body(char *content, size_t one, size_t room, void *data)
{
    struct exchange *exchange = data;
    struct client *client = exchange->client;
    struct body *body = &exchange->request->body;
    if (exchange->request->expects_continue && !exchange->has_sent_head)
        client_write(client, CONTINUE, strlen(CONTINUE));
    exchange->request->expects_continue = false;
    for (;;) {
        size_t size = body_take(body, &client->input, content, one * room);
        if (size || body->step == BODY_ENDED)
            return size;
        if (body->step == BODY_BROKEN || !client_read(client, NEVER))
            return CURL_READFUNC_ABORT;
    }
}

static bool end_head(struct exchange *exchange)
{
    struct buffer *head = &exchange->head;
    long status = 0;
    exchange->onward.curl->easy_getinfo(exchange->onward.handle, CURLINFO_RESPONSE_CODE, &status);
    if (status < 200) {
        buffer_resize(head, 0);
        return true;
    }
    /* That is between the caller and its proxy. */
    if (status == 407)
        return false;
    exchange->is_chunked &= !text_equals(exchange->request->method, "HEAD") && status != 204 &&
                            status != 304 && !exchange->request->is_old_version;
    if (exchange->is_chunked)
        buffer_add(head, "Transfer-Encoding: chunked\r\n");
    buffer_add(head, "Connection: close\r\n\r\n");
    exchange->has_sent_head = !head->failed;
    return !head->failed && client_write(exchange->client, head->data, head->size);
}

static size_t take_header(char *line, size_t one, size_t count, void *data)
{
    struct exchange *exchange = data;
    size_t size = one * count;
    if (exchange->has_sent_head)
        return size;
    if (size && (*line == '\r' || *line == '\n'))
        return end_head(exchange) ? size : 0;
    const char *colon = memchr(line, ':', size);
    size_t name_size = colon ? (size_t)(colon - line) : 0;
    if (!header_is_for_one_hop(line, name_size))
        buffer_append(&exchange->head, line, size);
    else if (strncasecmp(line, "Transfer-Encoding", name_size) == 0)
        exchange->is_chunked = true;
    return size;
}

static size_t take_body(char *content, size_t one, size_t count, void *data)
{
    struct exchange *exchange = data;
    struct client *client = exchange->client;
    size_t size = one * count;
    char line[32];
    size_t line_size = (size_t)snprintf(line, sizeof line, "%zx\r\n", size);
    bool is_chunk = exchange->is_chunked && size;
    bool is_sent = (!is_chunk || client_write(client, line, line_size)) &&
                   client_write(client, content, size) &&
                   (!is_chunk || client_write(client, "\r\n", 2));
    exchange->onward.wanted_at = clock_now();
    return is_sent ? size : 0;
}

/* To libcurl, "Name:" leaves out a header of its own, and "Name;" sends an empty one. */
static struct curl_slist *list_headers(const struct libcurl *curl, const struct request *request)
{
    struct curl_slist *list = curl->slist_append(NULL, "Expect:");
    bool is_whole = list && curl->slist_append(list, "Accept:");
    for (size_t i = 0; is_whole && i < request->header_count; i++) {
        const struct header *header = &request->headers[i];
        AUTO_FREE char *line =
            text_format("%s%s%s", header->name, *header->value ? ": " : ";", header->value);
        is_whole = line && curl->slist_append(list, line);
    }
    if (!is_whole)
        curl->slist_free_all(TAKE(list));
    return list;
}

static CURLcode perform(struct exchange *exchange)
{
    const struct request *request = exchange->request;
    const struct libcurl *curl = exchange->onward.curl;
    CURL *handle = exchange->onward.handle;
    struct curl_slist *headers = list_headers(curl, request);
    if (!headers)
        return CURLE_OUT_OF_MEMORY;
    curl->easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
    curl->easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl->easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request->method);
    if (text_equals(request->method, "HEAD")) {
        curl->easy_setopt(handle, CURLOPT_NOBODY, 1L);
    } else if (request->body.step != BODY_ENDED) {
        curl_off_t size = request->body.step == BODY_PLAIN ? request->body.left : -1;
        curl->easy_setopt(handle, CURLOPT_UPLOAD, 1L);
        curl->easy_setopt(handle, CURLOPT_INFILESIZE_LARGE, size);
    }
    curl->easy_setopt(handle, CURLOPT_HTTP_CONTENT_DECODING, 0L);
    curl->easy_setopt(handle, CURLOPT_BUFFERSIZE, (long)(64 * KIB));
    curl->easy_setopt(handle, CURLOPT_READFUNCTION, give_body);
    curl->easy_setopt(handle, CURLOPT_READDATA, exchange);
    curl->easy_setopt(handle, CURLOPT_HEADERFUNCTION, take_header);
    curl->easy_setopt(handle, CURLOPT_HEADERDATA, exchange);
    curl->easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_body);
    curl->easy_setopt(handle, CURLOPT_WRITEDATA, exchange);
    CURLcode code = onward_perform(&exchange->onward);
    curl->slist_free_all(headers);
    return code;
}

void plain_http_serve(struct client *client, struct request *request)
{
    struct exchange exchange = {.client = client, .request = request, .head = BUFFER(256 * KIB)};
    CURLcode code = onward_open(&exchange.onward, client, &request->target, request->path)
                        ? perform(&exchange)
                        : CURLE_OUT_OF_MEMORY;
    if (!exchange.has_sent_head && request->body.step == BODY_BROKEN) {
        client_answer(client, 400, "the body's chunks are not valid");
    } else if (!exchange.has_sent_head) {
        AUTO_BUFFER reason = BUFFER(2 * KIB);
        int status = onward_explain(&exchange.onward, code ? code : CURLE_GOT_NOTHING, &reason);
        client_answer(client, status, buffer_text(&reason));
    } else if (code == CURLE_OK && exchange.is_chunked) {
        client_write(client, LAST_CHUNK, strlen(LAST_CHUNK));
    }
    onward_close(&exchange.onward);
    buffer_free(&exchange.head);
}

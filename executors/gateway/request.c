#include "executors/gateway/request.h"

#include "support/text.h"

#include <strings.h>

#define DIGITS "0123456789"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define TOKEN_LETTERS DIGITS CAPITALS "abcdefghijklmnopqrstuvwxyz!#$%&'*+-.^_`|~"
/* A number of this many digits, decimal or not, cannot overflow. */
#define MAX_DIGITS 15
#define MAX_CHUNK_LINE (4 * KIB)

size_t request_head_size(const char *data, size_t size)
{
    const char *end = memmem(data, size, "\r\n\r\n", 4);
    return end ? (size_t)(end - data) + 4 : 0;
}

bool header_is_for_one_hop(const char *name, size_t size)
{
    static const char *const names[] = {"Connection",
                                        "Keep-Alive",
                                        "Proxy-Authenticate",
                                        "Proxy-Authorization",
                                        "Proxy-Connection",
                                        "TE",
                                        "Trailer",
                                        "Transfer-Encoding",
                                        "Upgrade"};
    for (size_t i = 0; i < COUNT(names); i++)
        if (strlen(names[i]) == size && strncasecmp(name, names[i], size) == 0)
            return true;
    return false;
}

static bool is_made_of(const char *text, const char *letters)
{
    return *text && !text[strspn(text, letters)];
}

/* Only a line's end and a tab are control characters that mean the same to every reader. */
static bool is_plain(const char *head, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)head[i];
        if (byte == '\r' && i + 1 < size && head[i + 1] == '\n')
            i++;
        else if ((byte < ' ' && byte != '\t') || byte == 0x7F)
            return false;
    }
    return true;
}

static char *take_line(char **rest)
{
    char *line = strsep(rest, "\r");
    *rest += strlen("\n");
    return line;
}

static const char *parse_url(struct request *request, const char *url)
{
    if (strncasecmp(url, "http://", strlen("http://")) != 0)
        return "this is a proxy, which takes CONNECT or a whole http:// URL";
    const char *authority = url + strlen("http://");
    size_t size = strcspn(authority, "/?");
    request->path = authority + size;
    if (!target_parse(&request->target, authority, size) || strpbrk(request->path, "#\t"))
        return "the URL is not valid";
    if (!request->target.port)
        request->target.port = 80;
    return NULL;
}

static const char *parse_first_line(struct request *request, char *line)
{
    request->method = strsep(&line, " ");
    const char *where = strsep(&line, " "), *version = line;
    request->is_old_version = text_equals(version, "HTTP/1.0");
    if (!is_made_of(request->method, CAPITALS "-") ||
        (!request->is_old_version && !text_equals(version, "HTTP/1.1")))
        return "this is not an HTTP/1 request";
    /* Their answers repeat the request, and so the password of the caller's proxy. */
    if (text_among(request->method, "TRACE TRACK"))
        return "that method is not passed on";
    if (!text_equals(request->method, "CONNECT"))
        return parse_url(request, where);
    return target_parse(&request->target, where, strlen(where)) && request->target.port
               ? NULL
               : "CONNECT takes HOST:PORT";
}

static char *trim(char *text)
{
    text += strspn(text, " \t");
    for (char *end = text + strlen(text); end > text && strchr(" \t", end[-1]);)
        *--end = '\0';
    return text;
}

static const char *parse_framing(struct request *request, bool is_length, const char *value)
{
    if (request->body.step != BODY_ENDED)
        return "the body's size is given twice";
    if (is_length && is_made_of(value, DIGITS) && strlen(value) <= MAX_DIGITS)
        request->body = (struct body){BODY_PLAIN, strtoll(value, NULL, 10)};
    else if (!is_length && strcasecmp(value, "chunked") == 0 && !request->is_old_version)
        request->body.step = BODY_AT_CHUNK;
    else
        return "the body's size is not valid";
    return NULL;
}

static const char *parse_header(struct request *request, char *line)
{
    const char *name = strsep(&line, ":");
    if (!line || !is_made_of(name, TOKEN_LETTERS))
        return "a header is not valid";
    const char *value = trim(line);
    bool is_length = strcasecmp(name, "Content-Length") == 0;
    if (is_length || strcasecmp(name, "Transfer-Encoding") == 0)
        return parse_framing(request, is_length, value);
    if (strcasecmp(name, "Expect") == 0) {
        request->expects_continue = !request->is_old_version;
        return NULL;
    }
    /* The URL says which host is meant, and that is the one that was checked. */
    if (strcasecmp(name, "Host") == 0 || header_is_for_one_hop(name, strlen(name)))
        return NULL;
    if (request->header_count == MAX_HEADERS)
        return "there are too many headers";
    request->headers[request->header_count++] = (struct header){name, value};
    return NULL;
}

const char *request_parse(struct request *request, char *head, size_t size)
{
    *request = (struct request){0};
    if (!is_plain(head, size))
        return "this is not an HTTP/1 request";
    const char *fault = parse_first_line(request, take_line(&head));
    while (!fault && *head != '\r')
        fault = parse_header(request, take_line(&head));
    return fault;
}

/* Chunks' extensions and trailers are dropped. */
static void take_chunk_line(struct body *body, const char *line, size_t size)
{
    size_t digits = strspn(line, DIGITS "abcdefABCDEF");
    if (body->step == BODY_AT_TRAILER) {
        body->step = size ? BODY_AT_TRAILER : BODY_ENDED;
    } else if (body->step == BODY_AFTER_CHUNK) {
        body->step = size ? BODY_BROKEN : BODY_AT_CHUNK;
    } else if (digits && digits <= MAX_DIGITS && (digits == size || line[digits] == ';')) {
        body->left = strtoll(line, NULL, 16);
        body->step = body->left ? BODY_IN_CHUNK : BODY_AT_TRAILER;
    } else {
        body->step = BODY_BROKEN;
    }
}

static bool is_at_line(const struct body *body)
{
    return body->step == BODY_AT_CHUNK || body->step == BODY_AFTER_CHUNK ||
           body->step == BODY_AT_TRAILER;
}

size_t body_take(struct body *body, struct buffer *input, char *content, size_t room)
{
    while (is_at_line(body)) {
        size_t seen = input->size < MAX_CHUNK_LINE ? input->size : MAX_CHUNK_LINE;
        const char *end = memmem(buffer_text(input), seen, "\r\n", 2);
        if (!end && seen == MAX_CHUNK_LINE)
            body->step = BODY_BROKEN;
        if (!end)
            return 0;
        size_t size = (size_t)(end - input->data);
        take_chunk_line(body, input->data, size);
        buffer_drop_front(input, size + 2);
    }
    if (body->step != BODY_PLAIN && body->step != BODY_IN_CHUNK)
        return 0;
    size_t size = input->size < room ? input->size : room;
    if ((int64_t)size > body->left)
        size = (size_t)body->left;
    memcpy(content, buffer_text(input), size);
    buffer_drop_front(input, size);
    body->left -= (int64_t)size;
    if (!body->left)
        body->step = body->step == BODY_PLAIN ? BODY_ENDED : BODY_AFTER_CHUNK;
    return size;
}

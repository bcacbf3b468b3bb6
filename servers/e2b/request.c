#include "servers/e2b/request.h"

#include "servers/http/fields.h"
#include "support/text.h"

#include <stdarg.h>
#include <stdio.h>

#define MAX_PAGE_SIZE 100

static bool respond(struct request *request, unsigned status, const json_t *body,
                    const struct header *headers)
{
    AUTO_FREE char *text = body ? json_to_text(body) : NULL;
    return text
               ? exchange_respond_text(request->exchange, status, "application/json", text, headers)
               : refuse_for_memory(request->refusal);
}

bool request_respond(struct request *request, unsigned status, json_t *body)
{
    json_auto_t *own = body;
    return respond(request, status, own, NULL);
}

bool request_respond_empty(struct request *request)
{
    return exchange_respond_text(request->exchange, MHD_HTTP_NO_CONTENT, NULL, "", NULL);
}

bool request_respond_stream(struct request *request, const struct buffer *envelopes)
{
    struct MHD_Response *response = microhttpd.create_response_from_buffer(
        envelopes->size, envelopes->data, MHD_RESPMEM_MUST_COPY);
    return exchange_respond(request->exchange, MHD_HTTP_OK, STREAM_TYPE, response, NULL);
}

char *request_parameter(const struct request *request, const char *name)
{
    const char *value = microhttpd.lookup_connection_value(request->exchange->connection,
                                                           MHD_GET_ARGUMENT_KIND, name);
    return value ? field_unescape(value, strlen(value)) : NULL;
}

static const char *cursor_of(const json_t *item)
{
    return json_string_value(json_array_get(item, 0));
}

static int compare_cursors(const char *one, const char *other, bool is_ascending)
{
    return is_ascending ? strcmp(one, other) : strcmp(other, one);
}

static int compare_items(const void *one, const void *other, void *is_ascending)
{
    return compare_cursors(cursor_of(*(json_t *const *)one), cursor_of(*(json_t *const *)other),
                           *(bool *)is_ascending);
}

bool request_respond_page(struct request *request, json_t *items, bool is_ascending)
{
    AUTO_FREE char *after = request_parameter(request, "nextToken");
    AUTO_FREE char *limit = request_parameter(request, "limit");
    long wanted = limit ? strtol(limit, NULL, 10) : MAX_PAGE_SIZE;
    if (wanted < 1)
        return request_refuse(request, "the limit must be 1 or more");
    AUTO_FREE json_t **rest = calloc(json_array_size(items) + 1, sizeof(json_t *));
    if (!rest)
        return refuse_for_memory(request->refusal);
    size_t count = 0, index;
    json_t *item;
    json_array_foreach(items, index, item) {
        if (!after || compare_cursors(cursor_of(item), after, is_ascending) > 0)
            rest[count++] = item;
    }
    qsort_r((void *)rest, count, sizeof(json_t *), compare_items, &is_ascending);
    json_auto_t *page = json_array();
    size_t taken = 0;
    for (; taken < count && taken < (size_t)wanted; taken++)
        json_array_append(page, json_array_get(rest[taken], 1));
    const struct header headers[] = {
        {"X-Next-Token", taken < count ? cursor_of(rest[taken - 1]) : NULL}, {0}};
    return respond(request, MHD_HTTP_OK, page, headers);
}

bool request_refuse(struct request *request, const char *format, ...)
{
    char message[sizeof request->refusal->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return refuse(request->refusal, MHD_HTTP_BAD_REQUEST, "request", "%s", message);
}

bool request_refuse_feature(struct request *request, const char *feature)
{
    return refuse(request->refusal, MHD_HTTP_NOT_IMPLEMENTED, "unsupported",
                  "%.200s is not supported by cellkeep", feature);
}

json_t *connect_error(unsigned status, const char *message)
{
    static const struct {
        unsigned status;
        const char *code;
    } codes[] = {
        {MHD_HTTP_BAD_REQUEST, "invalid_argument"},
        {MHD_HTTP_UNAUTHORIZED, "unauthenticated"},
        {MHD_HTTP_FORBIDDEN, "permission_denied"},
        {MHD_HTTP_NOT_FOUND, "not_found"},
        {MHD_HTTP_CONFLICT, "already_exists"},
        {MHD_HTTP_TOO_MANY_REQUESTS, "resource_exhausted"},
        {MHD_HTTP_NOT_IMPLEMENTED, "unimplemented"},
        {MHD_HTTP_BAD_GATEWAY, "unavailable"},
        {MHD_HTTP_SERVICE_UNAVAILABLE, "unavailable"},
        {MHD_HTTP_GATEWAY_TIMEOUT, "deadline_exceeded"},
    };
    const char *code = "internal";
    for (size_t i = 0; i < COUNT(codes); i++)
        if (codes[i].status == status)
            code = codes[i].code;
    return json_pack("{ss so}", "code", code, "message", json_from_bytes(message, strlen(message)));
}

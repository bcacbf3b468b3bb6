#include "servers/mcp/ordering.h"

#include "servers/mcp/tools.h"
#include "support/json_scan.h"
#include "support/text.h"

/* Room for the longest name of a session, with every character escaped. */
#define MAX_STRING_SIZE KIB
#define MAX_ABRIDGED_SIZE (64 * KIB)

json_t *ordering_abridge(const char *text, size_t size)
{
    AUTO_BUFFER abridged = BUFFER(MAX_ABRIDGED_SIZE);
    const char *at = text, *end = text + size;
    for (const char *quote; !abridged.failed && (quote = memchr(at, '"', (size_t)(end - at)));) {
        const char *content = quote + 1, *closing = json_scan_string_end(content, end);
        if (closing == end)
            return NULL;
        bool is_long = (size_t)(closing - content) > MAX_STRING_SIZE;
        buffer_append(&abridged, at, (size_t)((is_long ? content : closing) - at));
        buffer_add(&abridged, "\"");
        at = closing + 1;
    }
    buffer_append(&abridged, at, (size_t)(end - at));
    return abridged.failed ? NULL : json_read(buffer_text(&abridged), abridged.size, NULL);
}

static bool has_method(const json_t *message, const char *method)
{
    return text_equals(json_text_or(message, "method", NULL), method);
}

static const char *session_of(const json_t *message)
{
    return tool_session(json_object_get(json_object_get(message, "params"), "arguments"));
}

bool ordering_must_follow(const json_t *later, const json_t *earlier)
{
    if (!json_is_object(later) || !json_is_object(earlier) || has_method(later, "initialize") ||
        has_method(earlier, "initialize"))
        return true;
    if (has_method(later, "notifications/cancelled"))
        return json_equal(json_object_get(json_object_get(later, "params"), "requestId"),
                          json_object_get(earlier, "id"));
    return has_method(later, "tools/call") && has_method(earlier, "tools/call") &&
           text_equals(session_of(later), session_of(earlier));
}

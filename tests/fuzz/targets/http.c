/* What the HTTP server reads for itself: the file of tokens, and the parts of a request that
 * libmicrohttpd leaves as text. The body is the target mcp's. */
#include "servers/http/fields.h"
#include "servers/http/microhttpd.h"
#include "servers/http/tokens.h"
#include "support/handles.h"
#include "tests/fuzz/fuzz.h"

#include <strings.h>

static void try_tokens(const char *data, size_t size)
{
    AUTO(cellkeep_error) *error = NULL;
    AUTO_FREE struct tokens *tokens = tokens_parse(data, size, &error);
    REQUIRE(!tokens != !error);
    for (size_t i = 0; tokens && i < tokens->count; i++) {
        const char *owner = tokens->items[i].owner;
        REQUIRE(*owner && *owner != '.' && !strchr(owner, '/') && strlen(owner) <= MAX_OWNER_SIZE);
        REQUIRE(!i || strcasecmp(tokens->items[i - 1].owner, owner) <= 0);
    }
    REQUIRE(!tokens || !tokens_find(tokens, ""));
}

static void try_target(const char *url)
{
    CLEANUP(file_target_free) struct file_target target = {0};
    if (!field_read_file_target(url, &target))
        return;
    REQUIRE(field_is_session_name(target.session) && *target.path != '/');
    AUTO_FREE char *enclosed = text_format("/%s/", target.path);
    REQUIRE(!strstr(enclosed, "/../"));
}

/* No name can end the header, or its quotes. */
static void try_attachment(const char *path)
{
    AUTO_BUFFER header = BUFFER(GIB);
    field_write_attachment(&header, path);
    size_t quotes = 0;
    for (const char *at = buffer_text(&header); *at; at++) {
        REQUIRE(*at >= ' ' && *at <= '~' && *at != '\\' && *at != '/');
        quotes += *at == '"';
    }
    REQUIRE(text_starts(buffer_text(&header), "attachment;") && quotes == 2);
}

static void try_headers(const char *text)
{
    struct authority authority;
    if (field_read_authority(text, &authority)) {
        REQUIRE(strstr(text, authority.host) && authority.port >= -1 && authority.port <= 65535);
        REQUIRE(!field_host_is_fixed(authority.host) || !strpbrk(authority.host, "/@ "));
    }
    const char *token = field_bearer_token(text);
    REQUIRE(!token || (text_ends(text, token) && *token != ' '));
    REQUIRE(field_mirrors(text, text) || text_starts(text, "=?base64?"));
    REQUIRE(field_mirrors(text, "execute") ==
            (text_equals(text, "execute") || text_equals(text, "=?base64?ZXhlY3V0ZQ==?=")));
}

void fuzz(const char *data, size_t size)
{
    REQUIRE(microhttpd.http_unescape || microhttpd_load(NULL) == CELLKEEP_OK);
    try_tokens(data, size);
    for (const char *end = data + size, *record; data < end;) {
        size_t record_size = take_record(&data, end, &record);
        AUTO_FREE char *text = strndup(record, record_size);
        try_target(text);
        try_attachment(text);
        try_headers(text);
        REQUIRE(field_count_json_values(record, record_size) <= record_size + 1);
    }
}

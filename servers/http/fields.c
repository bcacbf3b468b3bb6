#include "servers/http/fields.h"

#include "servers/http/microhttpd.h"
#include "support/base64.h"
#include "support/json_scan.h"
#include "support/text.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <strings.h>

#define MAX_NAME_CHARACTERS 64
#define BASE64_PREFIX "=?base64?"
#define BASE64_SUFFIX "?="

bool field_read_authority(const char *text, struct authority *authority)
{
    bool has_brackets = *text == '[';
    const char *host = text + has_brackets;
    size_t size = strcspn(host, has_brackets ? "]" : ":");
    if (!size || size > MAX_HOST_SIZE || (has_brackets && !host[size]))
        return false;
    *(char *)mempcpy(authority->host, host, size) = '\0';
    authority->port = -1;
    const char *rest = host + size + has_brackets;
    if (!*rest)
        return true;
    size_t digits = strspn(rest + 1, "0123456789");
    if (*rest != ':' || !digits || digits > 5 || rest[1 + digits])
        return false;
    authority->port = (int)strtol(rest + 1, NULL, 10);
    return authority->port <= UINT16_MAX;
}

bool field_host_is_fixed(const char *host)
{
    struct in6_addr address;
    return inet_pton(AF_INET, host, &address) == 1 || inet_pton(AF_INET6, host, &address) == 1 ||
           strcasecmp(host, "localhost") == 0;
}

const char *field_bearer_token(const char *header)
{
    static const char scheme[] = "Bearer ";
    if (!header || strncasecmp(header, scheme, strlen(scheme)) != 0)
        return NULL;
    header += strlen(scheme);
    return header + strspn(header, " ");
}

bool field_mirrors(const char *header, const char *value)
{
    if (!header || !value)
        return false;
    const char *encoded = text_starts(header, BASE64_PREFIX) ? header + strlen(BASE64_PREFIX) : "";
    if (!text_ends(encoded, BASE64_SUFFIX))
        return text_equals(header, value);
    json_auto_t *own = base64_encode(value, strlen(value));
    return own && text_starts(encoded, json_string_value(own)) &&
           text_equals(encoded + json_string_length(own), BASE64_SUFFIX);
}

bool field_is_session_name(const char *name)
{
    size_t size = strlen(name);
    for (size_t i = 0; i < size; i++)
        if ((unsigned char)name[i] < ' ')
            return false;
    return size && !text_find_invalid(name, size) &&
           text_count_characters(name, size) <= MAX_NAME_CHARACTERS;
}

size_t field_count_json_values(const char *text, size_t size)
{
    size_t count = 1;
    for (size_t i = 0; i < size; i++)
        if (text[i] == '"')
            i = (size_t)(json_scan_string_end(text + i + 1, text + size) - text);
        else
            count += text[i] == ',' || text[i] == '[' || text[i] == '{';
    return count;
}

char *field_unescape(const char *text, size_t size)
{
    AUTO_FREE char *plain = strndup(text, size);
    if (!plain)
        return NULL;
    size_t plain_size = microhttpd.http_unescape(plain);
    return plain_size == strlen(plain) ? TAKE(plain) : NULL;
}

static bool stays_inside(const char *path)
{
    return *path != '/' && !text_equals(path, "..") && !text_starts(path, "../") &&
           !strstr(path, "/../") && !text_ends(path, "/..");
}

bool field_read_file_target(const char *url, struct file_target *target)
{
    static const char before[] = "/sessions/", after[] = "/files/";
    if (!text_starts(url, before))
        return false;
    const char *name = url + strlen(before), *end = strchr(name, '/');
    if (!end || !text_starts(end, after))
        return false;
    const char *path = end + strlen(after);
    target->session = field_unescape(name, (size_t)(end - name));
    target->path = field_unescape(path, strlen(path));
    return target->session && target->path && field_is_session_name(target->session) &&
           stays_inside(target->path);
}

void file_target_free(struct file_target *target)
{
    free(target->session);
    free(target->path);
}

void field_write_attachment(struct buffer *out, const char *path)
{
    const char *name = basename(path);
    /* Some clients, curl among them, read only the plain one. */
    AUTO_BUFFER plain = BUFFER(out->ceiling), escaped = BUFFER(out->ceiling);
    for (const char *at = name; *at; at++) {
        bool is_plain = isalnum((unsigned char)*at) || strchr("._-", *at);
        buffer_append(&plain, is_plain ? at : "_", 1);
        buffer_printf(&escaped, is_plain ? "%c" : "%%%02X", (unsigned char)*at);
    }
    buffer_printf(out, "attachment; filename=\"%s\"; filename*=UTF-8''%s", buffer_text(&plain),
                  buffer_text(&escaped));
}

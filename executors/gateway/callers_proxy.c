#include "executors/gateway/callers_proxy.h"

#include "support/files.h"
#include "support/text.h"

static const char *either(const char *lower, const char *upper, const char *fallback)
{
    const char *value = path_from_env(lower);
    value = value ? value : path_from_env(upper);
    return value ? value : fallback;
}

static bool copy(char **own, const char *text)
{
    return !text || (*own = strdup(text));
}

bool callers_proxy_read(struct callers_proxy *proxy, const char *fallback)
{
    const char *all = either("all_proxy", "ALL_PROXY", fallback);
    return copy(&proxy->for_http, either("http_proxy", "HTTP_PROXY", all)) &&
           copy(&proxy->for_tunnels, either("https_proxy", "HTTPS_PROXY", all)) &&
           copy(&proxy->exceptions, either("no_proxy", "NO_PROXY", NULL));
}

void callers_proxy_free(struct callers_proxy *proxy)
{
    free(TAKE(proxy->for_http));
    free(TAKE(proxy->for_tunnels));
    free(TAKE(proxy->exceptions));
}

/* An entry is *, a domain, HOST:PORT, an address or ADDRESS/BITS. IPv6 may lack its brackets. */
static bool is_excepted(const struct target *target, const char *entry, size_t size)
{
    if (size == 1 && *entry == '*')
        return true;
    const char *slash = memchr(entry, '/', size), *end = slash ? slash : entry + size;
    const char *start = entry + strspn(entry, "*.");
    AUTO_FREE char *in_brackets = text_format("[%.*s]", (int)(end - start), start);
    struct target other;
    if (!target_parse(&other, start, (size_t)(end - start)) &&
        !(in_brackets && target_parse(&other, in_brackets, strlen(in_brackets))))
        return false;
    if (slash)
        return target_is_within(target, &other, (unsigned)strtoul(slash + 1, NULL, 10));
    return (!other.port || other.port == target->port) &&
           (text_equals(target->host, other.host) || target_is_below(target, other.host));
}

/* libcurl could do this, but the rules on addresses need to know where a connection is going. */
const char *callers_proxy_for(const struct callers_proxy *proxy, const struct target *target,
                              bool is_tunnel)
{
    if (target_is_loopback(target))
        return NULL;
    for (const char *entry = proxy->exceptions; entry && *(entry += strspn(entry, ", \t"));) {
        size_t size = strcspn(entry, ", \t");
        if (is_excepted(target, entry, size))
            return NULL;
        entry += size;
    }
    return is_tunnel ? proxy->for_tunnels : proxy->for_http;
}

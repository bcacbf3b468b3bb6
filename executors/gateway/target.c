#include "executors/gateway/target.h"

#include "support/text.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <strings.h>

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789-_."
#define DIGITS "0123456789"
/* Where an IPv4 address is in an IPv6 one: in most forms, and in 6to4. */
#define LAST_FOUR 12
#define AFTER_PREFIX 2

/* From IANA's registries of special-purpose addresses, and Azure's address for its host. */
static const char *const not_public[] = {
    "0.0.0.0/8",      "10.0.0.0/8",      "100.64.0.0/10",   "127.0.0.0/8",    "168.63.129.16/32",
    "169.254.0.0/16", "172.16.0.0/12",   "192.0.0.0/24",    "192.0.2.0/24",   "192.88.99.0/24",
    "192.168.0.0/16", "198.18.0.0/15",   "198.51.100.0/24", "203.0.113.0/24", "224.0.0.0/3",
    "[2001::]/23",    "[2001:db8::]/32", "[3fff::]/20",
};

static void set_v4(struct target *target, const void *address)
{
    inet_ntop(AF_INET, address, target->host, sizeof target->host);
}

static void set_v6(struct target *target, const struct in6_addr *address)
{
    char text[INET6_ADDRSTRLEN];
    if (IN6_IS_ADDR_V4MAPPED(address))
        set_v4(target, address->s6_addr + LAST_FOUR);
    else
        snprintf(target->host, sizeof target->host, "[%s]",
                 inet_ntop(AF_INET6, address, text, sizeof text));
}

/* Returns the address's size, or 0 for a name. */
static size_t get_address(const struct target *target, struct in6_addr *address)
{
    if (*target->host != '[')
        return inet_pton(AF_INET, target->host, address) == 1 ? sizeof(struct in_addr) : 0;
    char bare[HOST_SIZE];
    snprintf(bare, sizeof bare, "%.*s", (int)strlen(target->host) - 2, target->host + 1);
    return inet_pton(AF_INET6, bare, address) == 1 ? sizeof *address : 0;
}

/* As in a URL, a host whose last label is a number is an address or nothing. */
static bool ends_in_number(const char *host)
{
    const char *dot = strrchr(host, '.'), *last = dot ? dot + 1 : host;
    return text_starts(last, "0x") ? !last[2 + strspn(last + 2, DIGITS "abcdef")]
                                   : !last[strspn(last, DIGITS)];
}

static bool parse_host(struct target *target, const char *text, size_t size)
{
    char *host = target->host;
    size -= size > 1 && text[size - 1] == '.' && *text != '[';
    if (!size || size >= HOST_SIZE || memchr(text, '\0', size))
        return false;
    for (size_t i = 0; i < size; i++)
        host[i] = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i]);
    host[size] = '\0';
    struct in6_addr v6;
    if (*host == '[' && host[size - 1] == ']' && get_address(target, &v6)) {
        set_v6(target, &v6);
        return true;
    }
    if (host[strspn(host, NAME_LETTERS)] || *host == '.' || host[size - 1] == '.' ||
        strstr(host, ".."))
        return false;
    if (!ends_in_number(host))
        return true;
    struct in_addr v4;
    if (!inet_aton(host, &v4))
        return false;
    set_v4(target, &v4);
    return true;
}

bool target_parse(struct target *target, const char *text, size_t size)
{
    *target = (struct target){0};
    const char *colon = size && text[size - 1] != ']' ? memrchr(text, ':', size) : NULL;
    if (!colon)
        return parse_host(target, text, size);
    for (const char *digit = colon + 1; digit < text + size; digit++) {
        target->port = 10 * target->port + *digit - '0';
        if (*digit < '0' || *digit > '9' || target->port > UINT16_MAX)
            return false;
    }
    return target->port && parse_host(target, text, (size_t)(colon - text));
}

bool target_of_url(struct target *target, const char *url)
{
    bool is_secure = strncasecmp(url, "https://", strlen("https://")) == 0;
    if (!is_secure && strncasecmp(url, "http://", strlen("http://")) != 0)
        return false;
    const char *authority = strchr(url, '/') + 2, *end = authority + strcspn(authority, "/?#");
    const char *at = memrchr(authority, '@', (size_t)(end - authority));
    const char *host = at ? at + 1 : authority;
    if (!target_parse(target, host, (size_t)(end - host)))
        return false;
    if (!target->port)
        target->port = is_secure ? 443 : 80;
    return true;
}

bool target_of_address(struct target *target, const struct sockaddr *address)
{
    const struct sockaddr_in *v4 = (const struct sockaddr_in *)address;
    const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)address;
    if (address->sa_family == AF_INET)
        set_v4(target, &v4->sin_addr);
    else if (address->sa_family == AF_INET6)
        set_v6(target, &v6->sin6_addr);
    else
        return false;
    target->port = ntohs(address->sa_family == AF_INET ? v4->sin_port : v6->sin6_port);
    return true;
}

bool target_is_address(const struct target *target)
{
    return get_address(target, &(struct in6_addr){0});
}

bool target_is_within(const struct target *target, const struct target *network, unsigned bits)
{
    struct in6_addr own, other;
    size_t size = get_address(target, &own);
    if (!size || size != get_address(network, &other) || bits > 8 * size)
        return false;
    for (unsigned bit = 0; bit < bits; bit++)
        if ((own.s6_addr[bit / 8] ^ other.s6_addr[bit / 8]) & 0x80 >> bit % 8)
            return false;
    return true;
}

static bool is_in(const struct target *target, const char *range)
{
    const char *slash = strchr(range, '/');
    struct target network;
    return target_parse(&network, range, (size_t)(slash - range)) &&
           target_is_within(target, &network, (unsigned)strtoul(slash + 1, NULL, 10));
}

bool target_is_below(const struct target *target, const char *domain)
{
    size_t own = strlen(target->host), size = strlen(domain);
    return own > size && target->host[own - size - 1] == '.' && text_ends(target->host, domain) &&
           !target_is_address(target);
}

/* A connection to the address of all zeros goes to loopback too. */
bool target_is_loopback(const struct target *target)
{
    return text_among(target->host, "localhost 0.0.0.0 [::1] [::]") ||
           is_in(target, "127.0.0.0/8") || target_is_below(target, "localhost");
}

static bool is_special(const struct target *target)
{
    for (size_t i = 0; i < COUNT(not_public); i++)
        if (is_in(target, not_public[i]))
            return true;
    return false;
}

static bool embeds_special(const struct in6_addr *address, size_t offset)
{
    struct target embedded;
    set_v4(&embedded, address->s6_addr + offset);
    return is_special(&embedded);
}

bool target_is_public(const struct target *target)
{
    struct in6_addr address;
    size_t size = get_address(target, &address);
    if (size < sizeof address)
        return size && !is_special(target);
    bool is_nat64 = is_in(target, "[64:ff9b::]/96"), is_6to4 = is_in(target, "[2002::]/16");
    bool is_isatap = memcmp(address.s6_addr + LAST_FOUR - 3, "\0\x5e\xfe", 3) == 0;
    if (((is_nat64 || is_isatap) && embeds_special(&address, LAST_FOUR)) ||
        (is_6to4 && embeds_special(&address, AFTER_PREFIX)))
        return false;
    return is_nat64 || (is_in(target, "[2000::]/3") && !is_special(target));
}

/* A host and a port, in one spelling, and the rules on addresses. Nothing here asks anyone. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>

#define HOST_SIZE 254

struct target {
    /* A name in lower case with no last dot; a dotted quad, however it was spelled and even if it
     * was mapped into IPv6; or an IPv6 address in its shortest form, in brackets. */
    char host[HOST_SIZE];
    /* 0 if none was given. */
    int port;
};

/* Reads HOST or HOST:PORT. */
bool target_parse(struct target *target, const char *text, size_t size);
/* Of an http or https URL, whose port may be its scheme's. */
bool target_of_url(struct target *target, const char *url);
bool target_of_address(struct target *target, const struct sockaddr *address);

bool target_is_address(const struct target *target);
/* An address, or a name, that always means the machine on which it is used. */
bool target_is_loopback(const struct target *target);
/* An address that is none of loopback, private, link-local, multicast or reserved, and has no such
 * address embedded in it. False for a name. */
bool target_is_public(const struct target *target);
/* Whether it is an address whose first `bits` are those of `network`. */
bool target_is_within(const struct target *target, const struct target *network, unsigned bits);
/* Whether its name is one below `domain`, at any depth. */
bool target_is_below(const struct target *target, const char *domain);

/* Reading and writing the parts of a request that libmicrohttpd leaves as text. */
#pragma once

#include "support/buffer.h"

#define MAX_HOST_SIZE 255

struct authority {
    /* Without the brackets of an IPv6 address. */
    char host[MAX_HOST_SIZE + 1];
    /* -1 if there is none. */
    int port;
};

/* HOST or HOST:PORT. */
bool field_read_authority(const char *text, struct authority *authority);
/* Whether no name server could have made it lead here: it is an address, or localhost. */
bool field_host_is_fixed(const char *host);
/* The token in an Authorization header, or NULL. Takes NULL. */
const char *field_bearer_token(const char *header);
/* Whether one of MCP's headers, which may be in base64, says `value`. Either may be NULL. */
bool field_mirrors(const char *header, const char *value);
/* By the rule of the tools' `session`. */
bool field_is_session_name(const char *name);
/* No fewer than a parser would make of it, told without making any. */
size_t field_count_json_values(const char *text, size_t size);

/* A part of a URL, to free. NULL if it holds a NUL, which would cut it short. */
char *field_unescape(const char *text, size_t size);

struct file_target {
    char *session;
    /* Relative, and without "..". Empty or with a last '/', it names a folder. */
    char *path;
};

/* From /sessions/NAME/files/PATH as it was sent. Free the target even after a failure. */
bool field_read_file_target(const char *url, struct file_target *target);
void file_target_free(struct file_target *target);
/* Appends the Content-Disposition of a download. */
void field_write_attachment(struct buffer *out, const char *path);

/* The authorities that the caller trusts, for code that checks servers itself. */
#pragma once

#include "support/buffer.h"
#include "support/error.h"

/* The variables that name a file of them, to OpenSSL, requests, curl, pip, git and Node. */
#define CERTIFICATE_VARIABLES                                                                      \
    "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO",         \
        "NODE_EXTRA_CA_CERTS"

/* Appends, as PEM and once each, the system's, those that the caller's variables name, and those
 * at `further`, which may be NULL. Nothing else in those files is taken, such as a key. */
cellkeep_status authorities_gather(struct buffer *bundle, const char *further,
                                   cellkeep_error **error);

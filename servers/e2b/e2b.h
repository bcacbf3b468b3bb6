/* E2B's API, for its unchanged SDKs (docs/reference/e2b.md).
 *
 * A sandbox is a session. Its other contexts are sessions beside that one, and its files and
 * commands are the work of shells beside it, so none of them waits for another. */
#pragma once

#include "servers/http/settings.h"

struct e2b {
    /* First, since the HTTP server has only this. */
    struct http_protocol protocol;
    /* By name, each an object of options; or NULL. */
    json_t *templates;
    /* Kernels that are starting without a pool's help. */
    struct quota *starts;
};

void e2b_init(struct e2b *e2b);
/* Reads the file of templates, and tries each on the server's options. Blocks. */
cellkeep_status e2b_read_templates(struct e2b *e2b, const struct http_settings *settings,
                                   const char *path, cellkeep_error **error);
void e2b_free(struct e2b *e2b);

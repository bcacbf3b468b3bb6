/* The machine's memory and disk, divided among the owners. */
#pragma once

#include "servers/http/settings.h"
#include "servers/http/tokens.h"

/* What all owners together may use unless the operator says otherwise, in bytes. */
struct capacity {
    size_t memory, disk;
};

/* Blocks, to measure the owners' folders. */
struct capacity capacity_measure(const struct http_settings *settings, const struct tokens *tokens);
/* Puts the limits of one of the owners in `tokens` into that owner's options. */
cellkeep_status capacity_share(const struct capacity *capacity,
                               const struct http_settings *settings, const struct tokens *tokens,
                               const char *owner, cellkeep_options *options,
                               cellkeep_error **error);

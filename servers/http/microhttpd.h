/* libmicrohttpd, loaded when a server starts. With GnuTLS behind it, it would add megabytes and
 * milliseconds to every other verb. */
#pragma once

#include "support/error.h"

#include <microhttpd.h>

// clang-format off
#define MICROHTTPD_FUNCTIONS(X) \
    X(start_daemon) X(stop_daemon) X(get_connection_info) X(get_connection_values) \
    X(lookup_connection_value) X(http_unescape) X(create_response_from_buffer) \
    X(create_response_from_callback) X(create_response_from_fd64) X(add_response_header) \
    X(queue_response) X(destroy_response) X(create_post_processor) X(post_process) \
    X(destroy_post_processor)
// clang-format on

struct microhttpd {
#define DECLARE(name) __typeof__(MHD_##name) *(name);
    MICROHTTPD_FUNCTIONS(DECLARE)
#undef DECLARE
};

/* Filled by microhttpd_load, which must come before any thread uses it. */
extern struct microhttpd microhttpd;

cellkeep_status microhttpd_load(cellkeep_error **error);

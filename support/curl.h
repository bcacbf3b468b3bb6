/* libcurl, loaded when it is first wanted. With the thirty or so libraries behind it, it
 * would add megabytes and milliseconds to every program that never uses it. */
#pragma once

#include "support/error.h"

#include <curl/curl.h>

#define LOOK_UP_EVERY_MS 20

// clang-format off
#define CURL_FUNCTIONS(X) \
    X(global_init) X(easy_init) X(easy_cleanup) X(easy_setopt) \
    X(easy_getinfo) X(easy_escape) X(easy_send) X(easy_recv) \
    X(easy_perform) X(easy_strerror) X(url) X(url_set) \
    X(url_get) X(url_cleanup) X(free) X(slist_append) \
    X(slist_free_all) X(multi_init) X(multi_cleanup) X(multi_add_handle) \
    X(multi_remove_handle) X(multi_perform) X(multi_poll) X(multi_info_read)
// clang-format on

struct libcurl {
#define DECLARE(name) __typeof__(curl_##name) *(name);
    CURL_FUNCTIONS(DECLARE)
#undef DECLARE
};

/* NULL if it is missing. */
const struct libcurl *libcurl_find(void);
const struct libcurl *libcurl_load(cellkeep_error **error);
/* The file that was loaded; and for another process, before any other call, to load the same. */
const char *libcurl_file(void);
void libcurl_choose_file(const char *path);

/* The rest need it to be loaded. */

/* Adds the handle to `multi` and runs it, with a call of `goes_on` at least every LOOK_UP_EVERY_MS.
 * If that says no, it is taken out again and the result is CURLE_OPERATION_TIMEDOUT. */
CURLcode libcurl_perform(CURLM *multi, CURL *handle, bool (*goes_on)(void *data), void *data);
/* For CURLOPT_OPENSOCKETFUNCTION: libcurl's own sockets would pass to the caller's children. */
curl_socket_t libcurl_open_socket(void *data, curlsocktype purpose, struct curl_sockaddr *address);
/* On a CURLOPT_CONNECT_ONLY handle, as for a socket that does not block. */
ssize_t libcurl_send(CURL *handle, const char *data, size_t size);
ssize_t libcurl_receive(CURL *handle, char *data, size_t size);

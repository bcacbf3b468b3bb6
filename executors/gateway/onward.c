#include "executors/gateway/onward.h"

#include "support/text.h"

#define CONNECT_SECONDS 30L

static curl_socket_t open_socket(void *data, curlsocktype purpose, struct curl_sockaddr *where)
{
    struct onward *onward = data;
    struct refusal *refusal = &onward->refusal;
    struct target address;
    if (!target_of_address(&address, &where->addr))
        return CURL_SOCKET_BAD;
    if (onward->proxy ||
        rules_allow_address(&onward->client->policy->rules, &refusal->target, &address)) {
        onward->has_tried_an_address = true;
        return libcurl_open_socket(NULL, purpose, where);
    }
    /* Of several, one of IPv4 is the easier to list. */
    if (!*refusal->address.host || *refusal->address.host == '[')
        refusal->address = address;
    return CURL_SOCKET_BAD;
}

static void set_proxy(const struct onward *onward, bool is_tunnel)
{
    const struct libcurl *curl = onward->curl;
    curl->easy_setopt(onward->handle, CURLOPT_PROXY, onward->proxy ? onward->proxy : "");
    curl->easy_setopt(onward->handle, CURLOPT_NOPROXY, "");
    curl->easy_setopt(onward->handle, CURLOPT_HTTPPROXYTUNNEL, (long)is_tunnel);
#if CURL_AT_LEAST_VERSION(7, 77, 0)
    const struct buffer *authorities = &onward->client->policy->authorities;
    struct curl_blob blob = {authorities->data, authorities->size, CURL_BLOB_NOCOPY};
    if (authorities->size)
        curl->easy_setopt(onward->handle, CURLOPT_PROXY_CAINFO_BLOB, &blob);
#endif
}

bool onward_open(struct onward *onward, struct client *client, const struct target *target,
                 const char *path)
{
    const struct libcurl *curl = libcurl_find();
    *onward = (struct onward){
        .curl = curl,
        .multi = curl->multi_init(),
        .handle = curl->easy_init(),
        .client = client,
        .proxy = callers_proxy_for(&client->policy->proxy, target, !path),
        .refusal = {*target},
        .wanted_at = clock_now(),
    };
    CURL *handle = onward->handle;
    AUTO_FREE char *url = text_format("http://%s:%d%s%s", target->host, target->port,
                                      path && *path == '/' ? "" : "/", path ? path : "");
    if (!onward->multi || !handle || !url ||
        curl->easy_setopt(handle, CURLOPT_URL, url) != CURLE_OK)
        return false;
    curl->easy_setopt(handle, CURLOPT_CONNECT_ONLY, (long)!path);
    curl->easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);
    curl->easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl->easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    curl->easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
    curl->easy_setopt(handle, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl->easy_setopt(handle, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl->easy_setopt(handle, CURLOPT_OPENSOCKETDATA, onward);
    set_proxy(onward, !path);
    return true;
}

static bool is_wanted(void *data)
{
    struct onward *onward = data;
    if (!client_has_closed(onward->client))
        onward->wanted_at = clock_now();
    return !client_must_stop(onward->client) && clock_now() - onward->wanted_at < CLIENT_PATIENCE;
}

CURLcode onward_perform(struct onward *onward)
{
    return libcurl_perform(onward->multi, onward->handle, is_wanted, onward);
}

/* libcurl's fuller message is left out, since it may quote the proxy's URL. */
int onward_explain(struct onward *onward, CURLcode code, struct buffer *reason)
{
    const struct refusal *refusal = &onward->refusal;
    if (*refusal->address.host && !onward->has_tried_an_address) {
        refusals_add(onward->client->refusals, refusal);
        refusal_describe(refusal, reason);
        return 403;
    }
    long proxy_status = 0, status = 0;
    onward->curl->easy_getinfo(onward->handle, CURLINFO_HTTP_CONNECTCODE, &proxy_status);
    onward->curl->easy_getinfo(onward->handle, CURLINFO_RESPONSE_CODE, &status);
    buffer_printf(reason, "Cannot reach %s:%d%s: ", refusal->target.host, refusal->target.port,
                  onward->proxy ? " through the user's proxy" : "");
    if (proxy_status >= 300 || status == 407)
        buffer_printf(reason, "it answered %ld", proxy_status ? proxy_status : status);
    else
        buffer_add(reason, onward->curl->easy_strerror(code));
    return 502;
}

void onward_close(struct onward *onward)
{
    onward->curl->multi_remove_handle(onward->multi, onward->handle);
    onward->curl->easy_cleanup(onward->handle);
    onward->curl->multi_cleanup(onward->multi);
}

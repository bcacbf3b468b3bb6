#include "executors/places/container/kubernetes/api.h"

#include "support/curl.h"
#include "support/json.h"
#include "support/text.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>

#define TOO_MANY_REQUESTS 429

static size_t take_body(char *data, size_t one, size_t size, void *body)
{
    return buffer_append(body, data, one * size) ? size : 0;
}

struct attempt {
    const struct api_call *call;
    const struct buffer *body;
    int64_t deadline;
};

static bool goes_on(void *data)
{
    const struct attempt *attempt = data;
    const struct api_call *call = attempt->call;
    return !(call->watch_time && strchr(buffer_text(attempt->body), '\n')) &&
           !(call->abandoned && *call->abandoned) && clock_now() <= attempt->deadline;
}

static CURLcode perform(const struct libcurl *curl, CURL *handle, const struct api_call *call,
                        const struct buffer *body, int64_t deadline)
{
    int64_t watch_end = call->watch_time ? clock_now() + call->watch_time : NEVER;
    struct attempt attempt = {call, body, watch_end < deadline ? watch_end : deadline};
    CURLM *multi = curl->multi_init();
    CURLcode code = libcurl_perform(multi, handle, goes_on, &attempt);
    curl->multi_remove_handle(multi, handle);
    curl->multi_cleanup(multi);
    return call->watch_time && code == CURLE_OPERATION_TIMEDOUT ? CURLE_OK : code;
}

static CURLcode exchange(const struct libcurl *curl, const struct cluster *cluster,
                         struct api_call *call, const char *path, struct buffer *body,
                         int64_t deadline)
{
    AUTO_FREE char *url = text_format("http://localhost%s", path);
    AUTO_FREE char *json = call->body ? json_to_text(call->body) : NULL;
    CURL *handle = curl->easy_init();
    struct curl_slist *headers = curl->slist_append(NULL, "Expect:");
    curl->slist_append(headers, text_equals(call->method, "PATCH")
                                    ? "Content-Type: application/merge-patch+json"
                                    : "Content-Type: application/json");
    curl->easy_setopt(handle, CURLOPT_URL, url);
    curl->easy_setopt(handle, CURLOPT_UNIX_SOCKET_PATH, cluster->address.sun_path);
    curl->easy_setopt(handle, CURLOPT_PROXY, "");
    curl->easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl->easy_setopt(handle, CURLOPT_OPENSOCKETFUNCTION, libcurl_open_socket);
    curl->easy_setopt(handle, CURLOPT_USERAGENT, "cellkeep");
    curl->easy_setopt(handle, CURLOPT_CUSTOMREQUEST, call->method);
    curl->easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
    curl->easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_body);
    curl->easy_setopt(handle, CURLOPT_WRITEDATA, body);
    if (json)
        curl->easy_setopt(handle, CURLOPT_POSTFIELDS, json);
    CURLcode code = url && handle && headers && (json || !call->body)
                        ? perform(curl, handle, call, body, deadline)
                        : CURLE_OUT_OF_MEMORY;
    curl->easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &call->status);
    curl_off_t retry_after = 0;
    curl->easy_getinfo(handle, CURLINFO_RETRY_AFTER, &retry_after);
    call->retry_after = retry_after;
    curl->easy_cleanup(handle);
    curl->slist_free_all(headers);
    return code;
}

bool api_await_retry(long status, int64_t seconds, int64_t deadline, const atomic_bool *abandoned)
{
    if (status != TOO_MANY_REQUESTS && (status < 500 || seconds <= 0))
        return false;
    seconds = seconds > 0 ? seconds : 1;
    if (seconds > (deadline - clock_now()) / SECOND)
        return false;
    for (int64_t due = clock_now() + seconds * SECOND; clock_now() < due;) {
        if (abandoned && *abandoned)
            return false;
        poll(NULL, 0, LOOK_UP_EVERY_MS);
    }
    return true;
}

cellkeep_status api_explain(struct cluster *cluster, const char *purpose, long status,
                            const char *body, cellkeep_error **error)
{
    json_auto_t *answer = json_read(body, strlen(body), NULL);
    const char *message = json_text_or(answer, "message", NULL);
    if (message)
        return fail(error, CELLKEEP_UNAVAILABLE, "cannot %s: %.1000s%s", purpose, message,
                    status == 401 ? " (the cluster does not accept the kubeconfig's credentials)"
                    : status == 403 && strstr(message, " cannot ")
                        ? " (`cellkeep doctor --kubernetes` lists what access is missing)"
                        : "");
    if (status == TOO_MANY_REQUESTS)
        return fail(error, CELLKEEP_UNAVAILABLE, "cannot %s: %s has too many requests; try later",
                    purpose, cluster->server);
    /* This is the proxy's own answer, or none. */
    AUTO_BUFFER cause = BUFFER(4 * KIB);
    buffer_printf(&cause, "%.*s", (int)strcspn(body, "\r\n") % 1000, body);
    cluster_add_log(cluster, &cause);
    return fail(error, CELLKEEP_UNAVAILABLE, "cannot %s: no answer from %s: %s", purpose,
                cluster->server, buffer_text(&cause));
}

cellkeep_status api_call(struct cluster *cluster, struct api_call *call, cellkeep_error **error,
                         const char *path, ...)
{
    const struct libcurl *curl = libcurl_load(error);
    if (!curl)
        return CELLKEEP_UNAVAILABLE;
    char whole[KIB];
    va_list values;
    va_start(values, path);
    vsnprintf(whole, sizeof whole, path, values);
    va_end(values);
    AUTO_BUFFER body = BUFFER(64 * MIB);
    int64_t deadline = clock_now() + (call->patience ? call->patience : API_PATIENCE);
    CURLcode code;
    do {
        buffer_free(&body);
        code = exchange(curl, cluster, call, whole, &body, deadline);
    } while (api_await_retry(call->status, call->retry_after, deadline, call->abandoned));
    const char *text = code == CURLE_OK ? buffer_text(&body) : curl->easy_strerror(code);
    if (code != CURLE_OK || call->status >= 300)
        return api_explain(cluster, call->purpose, call->status, text, error);
    call->answer = json_read(text, call->watch_time ? strcspn(text, "\n") : body.size, NULL);
    return call->answer || call->watch_time
               ? CELLKEEP_OK
               : api_explain(cluster, call->purpose, call->status, text, error);
}

void api_call_clear(struct api_call *call)
{
    json_decref(TAKE(call->answer));
}

json_t *api_field(const json_t *object, const char *path)
{
    size_t size = strcspn(path, ".");
    json_t *member = json_member(object, path, size);
    for (path += size; *path++; path += size) {
        size = strcspn(path, ".");
        member = json_member(member, path, size);
    }
    return member;
}

const char *api_text(const json_t *object, const char *path)
{
    const json_t *field = api_field(object, path);
    return json_is_text(field) ? json_string_value(field) : "";
}

json_t *api_find(const json_t *array, const char *key, const char *value)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (text_equals(api_text(json_array_get(array, i), key), value))
            return json_array_get(array, i);
    return NULL;
}

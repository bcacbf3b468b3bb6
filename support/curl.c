#include "support/curl.h"

#include "support/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

static struct libcurl functions;
static bool loaded;
static const char *file = "libcurl.so.4";

static void load(void)
{
#define NAME(name) "curl_" #name,
    static const char *const names[] = {CURL_FUNCTIONS(NAME) NULL};
    loaded = library_load(file, names, &functions) &&
             functions.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
}

const struct libcurl *libcurl_find(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return loaded ? &functions : NULL;
}

const char *libcurl_file(void)
{
    Dl_info found;
    return libcurl_find() && dladdr((void *)functions.easy_init, &found) ? found.dli_fname : file;
}

void libcurl_choose_file(const char *path)
{
    file = path;
}

const struct libcurl *libcurl_load(cellkeep_error **error)
{
    if (!libcurl_find())
        fail(error, CELLKEEP_UNAVAILABLE,
             "containers and --allow-host need libcurl.so.4, 7.66 or later; install it (apt "
             "install libcurl4)");
    return libcurl_find();
}

CURLcode libcurl_perform(CURLM *multi, CURL *handle, bool (*goes_on)(void *data), void *data)
{
    if (!multi || !handle || functions.multi_add_handle(multi, handle) != CURLM_OK)
        return CURLE_OUT_OF_MEMORY;
    for (int running; functions.multi_perform(multi, &running) == CURLM_OK;) {
        bool is_wanted = goes_on(data);
        if (!running)
            return functions.multi_info_read(multi, &(int){0})->data.result;
        if (!is_wanted)
            break;
        functions.multi_poll(multi, NULL, 0, LOOK_UP_EVERY_MS, NULL);
    }
    /* Now, while what the request points at is still there. */
    functions.multi_remove_handle(multi, handle);
    return CURLE_OPERATION_TIMEDOUT;
}

curl_socket_t libcurl_open_socket(void *data, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void)data;
    (void)purpose;
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

static ssize_t as_for_socket(CURLcode code, size_t size)
{
    errno = code == CURLE_AGAIN ? EAGAIN : EIO;
    return code == CURLE_OK ? (ssize_t)size : -1;
}

ssize_t libcurl_send(CURL *handle, const char *data, size_t size)
{
    CURLcode code = functions.easy_send(handle, data, size, &size);
    return as_for_socket(code, size);
}

ssize_t libcurl_receive(CURL *handle, char *data, size_t size)
{
    CURLcode code = functions.easy_recv(handle, data, size, &size);
    return as_for_socket(code, size);
}

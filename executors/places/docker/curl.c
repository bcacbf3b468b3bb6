#include "executors/places/docker/curl.h"

#include "support/library.h"

#include <pthread.h>

static struct libcurl functions;
static bool loaded;

static void load(void)
{
#define NAME(name) "curl_" #name,
    static const char *const names[] = {CURL_FUNCTIONS(NAME) NULL};
    loaded = library_load("libcurl.so.4", names, &functions) &&
             functions.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
}

const struct libcurl *libcurl_find(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return loaded ? &functions : NULL;
}

const struct libcurl *libcurl_load(cellkeep_error **error)
{
    if (!libcurl_find())
        fail(error, CELLKEEP_UNAVAILABLE,
             "containers need libcurl.so.4, 7.66 or later; install it (apt install libcurl4)");
    return libcurl_find();
}

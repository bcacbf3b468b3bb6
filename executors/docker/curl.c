#include "executors/docker/curl.h"

#include <dlfcn.h>
#include <pthread.h>

static struct libcurl functions;
static bool loaded;

static void load(void)
{
    void *library = dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL);
    bool whole = library;
#define FIND(name) whole = whole && (functions.name = dlsym(library, "curl_" #name));
    CURL_FUNCTIONS(FIND)
#undef FIND
    loaded = whole && functions.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
}

const struct libcurl *libcurl_load(cellkeep_error **error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!loaded)
        fail(error, CELLKEEP_UNAVAILABLE,
             "containers need libcurl.so.4, 7.66 or later; install it (apt install libcurl4)");
    return loaded ? &functions : NULL;
}

#include "executors/places/docker/curl.h"

#include "support/library.h"

#include <dlfcn.h>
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
             "containers need libcurl.so.4, 7.66 or later; install it (apt install libcurl4)");
    return libcurl_find();
}

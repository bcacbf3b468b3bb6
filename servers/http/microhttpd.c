#include "servers/http/microhttpd.h"

#include "support/library.h"

struct microhttpd microhttpd;

cellkeep_status microhttpd_load(cellkeep_error **error)
{
#define NAME(name) "MHD_" #name,
    static const char *const names[] = {MICROHTTPD_FUNCTIONS(NAME) NULL};
    if (library_load("libmicrohttpd.so.12", names, &microhttpd))
        return CELLKEEP_OK;
    return fail(error, CELLKEEP_UNAVAILABLE,
                "serve needs libmicrohttpd.so.12, 0.9.75 or later; install it (apt install "
                "libmicrohttpd12)");
}

#include "servers/http/spool.h"

#include "support/files.h"
#include "support/text.h"

#include <fcntl.h>

const char *spool_folder(void)
{
    return path_from_env("TMPDIR") ? path_from_env("TMPDIR") : "/tmp";
}

int spool_new(void)
{
    AUTO_FREE char *path = text_format("%s/cellkeep-spool-XXXXXX", spool_folder());
    int fd = path ? mkostemp(path, O_CLOEXEC) : -1;
    if (fd >= 0)
        unlink(path);
    return fd;
}

struct MHD_Response *spool_response(int *fd, size_t size)
{
    struct MHD_Response *response = microhttpd.create_response_from_fd64(size, *fd);
    if (response)
        take_descriptor(fd);
    return response;
}

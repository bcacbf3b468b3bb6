#include "servers/http/spool.h"

#include "support/files.h"
#include "support/text.h"

#include <fcntl.h>

int spool_new(void)
{
    const char *folder = path_from_env("TMPDIR");
    AUTO_FREE char *path = text_format("%s/cellkeep-spool-XXXXXX", folder ? folder : "/tmp");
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

/* Files for what is too large to keep in memory. */
#pragma once

#include "servers/http/microhttpd.h"

/* Also where temporary work directories are. */
const char *spool_folder(void);
/* A new file that has no name, or -1. */
int spool_new(void);
/* A response with all of a file, which it takes over. */
struct MHD_Response *spool_response(int *fd, size_t size);

#include "executors/supervisor/farewell.h"

#include "support/cleanup.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>

#define PATIENCE_SECONDS 30

static struct sockaddr_storage address;
static socklen_t address_length;
static char request[1024];
static size_t request_size;

void farewell_set(const char *payload, size_t address_size, size_t size)
{
    address_length = 0;
    if (address_size > sizeof address || address_size > size ||
        size - address_size > sizeof request)
        return;
    address_length = (socklen_t)address_size;
    request_size = size - address_size;
    memcpy(&address, payload, address_size);
    memcpy(request, payload + address_size, request_size);
}

void farewell_send(void)
{
    if (!address_length)
        return;
    struct timeval patience = {PATIENCE_SECONDS, 0};
    AUTO_CLOSE int fd = socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    if (connect(fd, (struct sockaddr *)&address, address_length) == 0 &&
        send(fd, request, request_size, 0) >= 0)
        recv(fd, request, sizeof request, 0);
}

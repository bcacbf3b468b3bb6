#include "supervisor/container_removal.h"

#include "stream/packet.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>

#define PATIENCE_SECONDS 30
#define RETRY_MS 10

static struct sockaddr_storage address;
static socklen_t address_length;
static char request[1024];
static size_t request_size;
static unsigned wait_for_creation_ms;

void container_removal_set(const struct packet *order)
{
    wait_for_creation_ms = (unsigned)order->value;
    address_length = 0;
    if (order->size < NUMBER_SIZE)
        return;
    const char *rest = order->payload + NUMBER_SIZE;
    size_t address_size = packet_number(order->payload), size = order->size - NUMBER_SIZE;
    if (address_size > sizeof address || address_size > size ||
        size - address_size > sizeof request)
        return;
    address_length = (socklen_t)address_size;
    request_size = size - address_size;
    memcpy(&address, rest, address_size);
    memcpy(request, rest + address_size, request_size);
}

/* The answer's HTTP status, or 0. */
static long send_once(void)
{
    char answer[32] = "";
    struct timeval patience = {PATIENCE_SECONDS, 0};
    AUTO_CLOSE int fd = socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    if (connect(fd, (struct sockaddr *)&address, address_length) == 0 &&
        send(fd, request, request_size, 0) >= 0)
        recv(fd, answer, sizeof answer - 1, 0);
    return strtol(answer + strlen("HTTP/1.1"), NULL, 10);
}

void container_removal_send(void)
{
    /* 409: the engine is removing it already. Waiting for that makes a stop mean "gone". */
    for (unsigned waited = 0; address_length && waited < PATIENCE_SECONDS * 1000;
         waited += RETRY_MS) {
        long status = send_once();
        if (status != 409 && (status != 404 || waited >= wait_for_creation_ms))
            return;
        usleep(RETRY_MS * 1000);
    }
}

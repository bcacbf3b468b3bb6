#include "kernel/checkpoint/order_socket.h"

#include "kernel/checkpoint/system.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

union rights {
    struct cmsghdr header;
    char room[CMSG_SPACE(DESCRIPTORS_PER_PACKET * sizeof(int))];
};

struct table {
    int socket;
    size_t count;
    struct open_descriptor rows[DESCRIPTORS_PER_PACKET];
};

long order_socket_receive(int socket, struct received_order *received)
{
    static uint64_t payload[MAX_PAYLOAD / sizeof(uint64_t)];
    union rights rights;
    struct iovec parts[] = {{&received->order, sizeof received->order}, {payload, sizeof payload}};
    struct msghdr message = {.msg_iov = parts,
                             .msg_iovlen = 2,
                             .msg_control = &rights,
                             .msg_controllen = CMSG_SPACE(sizeof(int))};
    long size;
    while ((size = CALL(recvmsg, socket, &message, MSG_CMSG_CLOEXEC)) == -EINTR)
        continue;
    if (size < (long)sizeof received->order)
        return -EPIPE;
    received->payload = payload;
    received->size = (size_t)size - sizeof received->order;
    received->descriptor = -1;
    if (message.msg_controllen >= CMSG_LEN(sizeof(int)))
        memcpy(&received->descriptor, CMSG_DATA(&rights.header), sizeof(int));
    return 0;
}

long order_socket_answer(int socket, int64_t value, const int *descriptors, size_t count)
{
    union rights rights;
    struct msghdr message = {.msg_iov = &(struct iovec){&value, sizeof value}, .msg_iovlen = 1};
    if (count > DESCRIPTORS_PER_PACKET)
        return -E2BIG;
    if (count) {
        rights.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(count * sizeof(int)),
                                         .cmsg_level = SOL_SOCKET,
                                         .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(&rights.header), descriptors, count * sizeof(int));
        message.msg_control = &rights;
        message.msg_controllen = rights.header.cmsg_len;
    }
    return CALL(sendmsg, socket, &message, MSG_NOSIGNAL);
}

static void send_rows(struct table *table)
{
    CALL(sendto, table->socket, table->rows, table->count * sizeof *table->rows, MSG_NOSIGNAL, NULL,
         0);
    table->count = 0;
}

static void add_row(int number, int listing, void *data)
{
    struct table *table = data;
    struct statx status = {0};
    if (number == listing || number == table->socket)
        return;
    CALL(statx, number, "", AT_EMPTY_PATH, STATX_TYPE | STATX_INO, &status);
    table->rows[table->count++] = (struct open_descriptor){
        .number = number,
        .closes_on_exec = (int)CALL(fcntl, number, F_GETFD) & FD_CLOEXEC,
        .flags = (int)CALL(fcntl, number, F_GETFL),
        .mode = status.stx_mode & S_IFMT,
        .device_major = status.stx_dev_major,
        .device_minor = status.stx_dev_minor,
        .special_major = status.stx_rdev_major,
        .special_minor = status.stx_rdev_minor,
        .inode = status.stx_ino,
    };
    if (table->count == DESCRIPTORS_PER_PACKET)
        send_rows(table);
}

void order_socket_send_descriptor_table(int socket)
{
    static struct table table;
    table.socket = socket;
    long result = for_each_number("/proc/self/fd", add_row, &table);
    /* An empty packet would read as the end of the socket. */
    table.rows[table.count++] = (struct open_descriptor){.number = -1, .flags = (int)-result};
    send_rows(&table);
}

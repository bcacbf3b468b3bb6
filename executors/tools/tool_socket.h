/* One connection from code, which carries one call and its answer.
 *
 * Each is a frame: the size of a value in 8 big-endian bytes, a name that is padded with NULs, and
 * the value. A call names its tool. An answer names nothing, or else an exception, and then its
 * value is the message. */
#pragma once

#include "executors/model/tools.h"
#include "support/buffer.h"

#include <stdint.h>

struct tool_head {
    uint64_t size;
    char name[TOOL_NAME_SIZE];
};

struct tool_socket {
    int fd;
    /* Once it has been read, in this machine's byte order, and with a NUL in its name. */
    struct tool_head head;
    char *value;
    struct buffer answer;
    /* How much has passed of the head, the value or the answer, whichever is under way. */
    size_t passed;
};

enum tool_progress {
    TOOL_UNDER_WAY,
    TOOL_WHOLE,
    TOOL_BROKEN,
};

/* In this order, each until it is whole. None blocks, or moves more than 1 MiB. */
enum tool_progress tool_socket_read_head(struct tool_socket *socket);
/* The value is followed by a NUL. The caller has checked its size. */
enum tool_progress tool_socket_read_value(struct tool_socket *socket);
enum tool_progress tool_socket_send_answer(struct tool_socket *socket);
void tool_socket_close(struct tool_socket *socket);

/* A frame, which has `failed` when out of memory. A long name is cut. */
struct buffer tool_frame(const char *name, const void *value, size_t size);

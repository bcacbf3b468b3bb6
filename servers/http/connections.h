/* The open connections. Only those that serve an owner count against a limit. The others are closed
 * as room is needed, longest idle first, so that nobody can fill the server by connecting. */
#pragma once

#include "servers/http/microhttpd.h"

#include <pthread.h>
#include <sys/queue.h>

struct connections {
    size_t capacity;
    pthread_mutex_t lock;
    /* Without those that are being closed for room. */
    size_t count;
    TAILQ_HEAD(, connection) idle;
};

void connections_init(struct connections *connections, size_t capacity);
/* For MHD_OPTION_NOTIFY_CONNECTION. */
void connections_note(void *connections, struct MHD_Connection *connection, void **context,
                      enum MHD_ConnectionNotificationCode code);
void connections_set_busy(struct connections *connections, struct MHD_Connection *connection,
                          bool is_busy);
int connection_socket(struct MHD_Connection *connection);

#include "servers/http/connections.h"

#include "support/lock.h"

#include <stdlib.h>

struct connection {
    int socket;
    enum {
        IDLE,
        BUSY,
        CLOSING
    } state;
    TAILQ_ENTRY(connection) neighbours;
};

void connections_init(struct connections *connections, size_t capacity)
{
    *connections = (struct connections){.capacity = capacity, .lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&connections->idle);
}

int connection_socket(struct MHD_Connection *connection)
{
    return microhttpd.get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)
        ->connect_fd;
}

/* With the lock held. */
static void set_state(struct connections *connections, struct connection *entry, unsigned state)
{
    if (!entry || entry->state == CLOSING)
        return;
    if (entry->state == IDLE)
        TAILQ_REMOVE(&connections->idle, entry, neighbours);
    entry->state = state;
    if (state == IDLE)
        TAILQ_INSERT_TAIL(&connections->idle, entry, neighbours);
    connections->count -= state == CLOSING;
}

static struct connection *add(struct connections *connections, int socket)
{
    struct connection *oldest = TAILQ_FIRST(&connections->idle);
    if (connections->count >= connections->capacity && oldest) {
        /* Its own thread then finds it ended. */
        shutdown(oldest->socket, SHUT_RDWR);
        set_state(connections, oldest, CLOSING);
    }
    struct connection *entry = malloc(sizeof *entry);
    if (!entry)
        return NULL;
    *entry = (struct connection){.socket = socket, .state = IDLE};
    TAILQ_INSERT_TAIL(&connections->idle, entry, neighbours);
    connections->count++;
    return entry;
}

void connections_note(void *connections, struct MHD_Connection *connection, void **context,
                      enum MHD_ConnectionNotificationCode code)
{
    LOCK_SCOPE(&((struct connections *)connections)->lock);
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        *context = add(connections, connection_socket(connection));
    } else {
        set_state(connections, *context, CLOSING);
        free(*context);
    }
}

void connections_set_busy(struct connections *connections, struct MHD_Connection *connection,
                          bool is_busy)
{
    struct connection *entry =
        microhttpd.get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
            ->socket_context;
    LOCK_SCOPE(&connections->lock);
    set_state(connections, entry, is_busy ? BUSY : IDLE);
}

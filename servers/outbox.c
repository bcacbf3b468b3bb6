#include "servers/outbox.h"

#include "support/bell.h"
#include "support/lock.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>

/* So that the thread that sends also gets round to reading. */
#define MAX_AT_ONCE (256 * KIB)

struct outbox_message {
    struct outbox_message *next;
    struct buffer text;
};

void outbox_init(struct outbox *outbox, size_t ceiling, int bell)
{
    *outbox = (struct outbox){.ceiling = ceiling, .bell = bell, .lock = PTHREAD_MUTEX_INITIALIZER};
}

bool outbox_add(struct outbox *outbox, struct buffer *message)
{
    AUTO_BUFFER text = *message;
    *message = BUFFER(message->ceiling);
    AUTO_FREE struct outbox_message *entry = malloc(sizeof *entry);
    LOCK_SCOPE(&outbox->lock);
    if (!entry || text.failed || text.size > outbox->ceiling - outbox->backlog)
        return false;
    *entry = (struct outbox_message){.text = text};
    outbox->backlog += text.size;
    text = BUFFER(0);
    if (outbox->first) {
        outbox->last->next = entry;
    } else {
        outbox->first = entry;
        if (outbox->bell >= 0)
            bell_ring(outbox->bell);
    }
    outbox->last = TAKE(entry);
    return true;
}

/* It stays valid without the lock, since only the thread that sends removes it. */
static struct outbox_message *first_message(struct outbox *outbox)
{
    LOCK_SCOPE(&outbox->lock);
    return outbox->first;
}

static void remove_first(struct outbox *outbox)
{
    pthread_mutex_lock(&outbox->lock);
    struct outbox_message *message = outbox->first;
    outbox->first = message->next;
    outbox->backlog -= message->text.size - outbox->sent;
    pthread_mutex_unlock(&outbox->lock);
    outbox->sent = 0;
    buffer_free(&message->text);
    free(message);
}

static void drop_all(struct outbox *outbox)
{
    while (first_message(outbox))
        remove_first(outbox);
}

void outbox_free(struct outbox *outbox)
{
    drop_all(outbox);
    pthread_mutex_destroy(&outbox->lock);
}

static bool has_room(int fd, int patience_ms)
{
    return poll(&(struct pollfd){fd, POLLOUT}, 1, patience_ms) > 0;
}

/* O_NONBLOCK would also change the descriptor for whoever shares it, such as a shell. A socket
 * needs none, and anything else that polls as writable takes PIPE_BUF bytes without it. */
static ssize_t write_without_waiting(int fd, const char *data, size_t size)
{
    ssize_t written = send(fd, data, size, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (written >= 0 || errno != ENOTSOCK)
        return written;
    return has_room(fd, 0) ? write(fd, data, size < PIPE_BUF ? size : PIPE_BUF) : 0;
}

bool outbox_send(struct outbox *outbox, int fd)
{
    struct outbox_message *message;
    for (size_t total = 0; total < MAX_AT_ONCE && (message = first_message(outbox));) {
        ssize_t size = write_without_waiting(fd, buffer_text(&message->text) + outbox->sent,
                                             message->text.size - outbox->sent);
        if (size < 0 && errno != EINTR && errno != EAGAIN) {
            drop_all(outbox);
            return false;
        }
        size_t written = size > 0 ? (size_t)size : 0;
        outbox->sent += written;
        outbox->backlog -= written;
        total += written;
        if (outbox->sent == message->text.size)
            remove_first(outbox);
        else if (!written)
            break;
    }
    return true;
}

bool outbox_send_all(struct outbox *outbox, int fd, int patience_ms)
{
    while (outbox_send(outbox, fd)) {
        if (!outbox->backlog)
            return true;
        if (!has_room(fd, patience_ms) && patience_ms >= 0)
            break;
    }
    return false;
}

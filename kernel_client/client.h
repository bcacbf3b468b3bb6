/* A client of one Jupyter kernel. It never blocks: call kernel_client_next in every round of the
 * loop until it gives nothing. */
#pragma once

#include "kernel_client/connection.h"
#include "kernel_client/wire.h"
#include "support/loop.h"

enum kernel_news_type {
    /* Once, when requests can be sent and none of their output will be missed. */
    KERNEL_READY,
    KERNEL_MESSAGE,
    /* A piece of a stream message. */
    KERNEL_TEXT,
    /* Once, when the shell channel has closed after READY. */
    KERNEL_DISCONNECTED,
    KERNEL_FAILED,
};

/* Lent until the next call. */
struct kernel_news {
    enum kernel_news_type type;
    /* READY: the kernel_info_reply. */
    const struct message *message;
    bool is_stderr;
    const char *text;
    size_t size;
    const cellkeep_error *error;
};

/* The loop and the connection must outlive the client. The kernel need not be listening yet. */
struct kernel_client *kernel_client_new(struct loop *loop, const struct connection *connection,
                                        cellkeep_error **error);
void kernel_client_free(struct kernel_client *client);
DEFINE_CLEANUP(kernel_client)

bool kernel_client_next(struct kernel_client *client, struct kernel_news *news);

/* Sends a message, and takes over `content` and `metadata` (or NULL). `id` may be NULL. */
bool kernel_client_send(struct kernel_client *client, enum channel_kind kind, const char *type,
                        json_t *content, json_t *metadata, char id[WIRE_ID_SIZE]);
/* Answers the latest input_request, if it is still open: the end of its code closes it. */
bool kernel_client_send_input(struct kernel_client *client, const char *value);

/* Whether the kernel has taken the shell connection, ready or not. */
bool kernel_client_is_connected(struct kernel_client *client);

/* Asks for a heartbeat. A kernel that is busy, and so not READY, may still give one. */
void kernel_client_ping(struct kernel_client *client);
/* Whether the latest ping has been answered. */
bool kernel_client_has_pulse(const struct kernel_client *client);

/* Connection files: where a kernel listens, and its key. */
#pragma once

#include "support/cleanup.h"
#include "support/error.h"

enum channel_kind {
    CHANNEL_SHELL,
    CHANNEL_IOPUB,
    CHANNEL_STDIN,
    CHANNEL_CONTROL,
    CHANNEL_HEARTBEAT,
    CHANNEL_COUNT,
};

/* In Z85, with its NUL. */
#define CURVE_KEY_SIZE 41

struct connection {
    bool ipc;
    /* The shell's ipc socket carries all channels, without ZeroMQ; see direct.h. */
    bool is_direct;
    /* An IP address, or the prefix of the sockets' paths. */
    char *address;
    int ports[CHANNEL_COUNT];
    char *key;
    /* CurveZMQ's pair, which kernel and client share; empty without encryption. */
    char public_key[CURVE_KEY_SIZE], secret_key[CURVE_KEY_SIZE];
    /* Sockets that keep the chosen TCP ports from being handed to anyone else. */
    int reserved[CHANNEL_COUNT];
};

/* Both make a fresh key. */
struct connection *connection_new_ipc(const char *prefix, cellkeep_error **error);
struct connection *connection_new_tcp(cellkeep_error **error);
/* Adds a fresh pair for CurveZMQ. */
cellkeep_status connection_encrypt(struct connection *connection, cellkeep_error **error);
struct connection *connection_read(const char *path, cellkeep_error **error);
/* A connection file's content; NULL when out of memory. The kernel, which may know the address by
 * another name, is told to listen on `address`. */
char *connection_to_text(const struct connection *connection, const char *address);
/* The kernel listens on the sockets of this many channels, from the first. */
int connection_socket_count(const struct connection *connection);
/* An ipc socket's path. */
char *connection_socket_path(const struct connection *connection, enum channel_kind kind);
/* An O_PATH descriptor of an ipc socket; `pin` is left alone while there is none. The kernel can
 * write to the sockets' folder. Going through this means that no link there is followed, now or on
 * a reconnect, and that any path is short enough. */
cellkeep_status connection_pin_socket(const struct connection *connection, enum channel_kind kind,
                                      int *pin, cellkeep_error **error);
void connection_free(struct connection *connection);
DEFINE_CLEANUP(connection)

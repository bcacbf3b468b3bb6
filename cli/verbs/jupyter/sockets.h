/* A kernel's end of Jupyter's five sockets.
 *
 * A message here is an object with "route", "header", "metadata", "content" and "buffers". The
 * first and the last are arrays of base64. */
#pragma once

#include "support/error.h"

#include <jansson.h>

enum jupyter_channel {
    JUPYTER_SHELL,
    JUPYTER_CONTROL,
    JUPYTER_STDIN,
    JUPYTER_HEARTBEAT,
    JUPYTER_IOPUB,
    JUPYTER_CHANNELS,
};

struct jupyter_sockets {
    void *context;
    void *channels[JUPYTER_CHANNELS];
    json_t *settings;
    char session[33];
    size_t sent;
};

cellkeep_status jupyter_open(struct jupyter_sockets *sockets, const char *connection_file,
                             cellkeep_error **error);
void jupyter_close(struct jupyter_sockets *sockets);

/* NULL if none waits. Those that are malformed or wrongly signed are passed over. */
json_t *jupyter_receive(struct jupyter_sockets *sockets, enum jupyter_channel channel);
void jupyter_echo_heartbeats(struct jupyter_sockets *sockets);
/* Takes over `message`, which has "type" and "content", and may have "metadata" and "buffers".
 * The type must need no escapes in JSON. Except on IOPub, it goes to whoever sent `parent`. */
void jupyter_send(struct jupyter_sockets *sockets, enum jupyter_channel channel,
                  const json_t *parent, json_t *message);
const char *jupyter_type_of(const json_t *message);

/* How the kernel in a place is reached: directly, or through tunnels. */
#pragma once

#include "executors/link/tunnels.h"
#include "kernel_client/connection.h"

struct kernel_sockets {
    /* As this process connects; NULL if there is no kernel to expect. */
    struct connection *connection;
    /* The start of the names of the file and the sockets, in the run folder. */
    char stem[9];
    char *file;
    char *file_text;
    struct tunnels tunnels;

    /* Set by a kind of place in which a kernel can be reached on these TCP ports alone. */
    bool has_published_ports;
    int published_ports[CHANNEL_COUNT];
};

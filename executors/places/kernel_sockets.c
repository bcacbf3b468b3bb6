#include "executors/places/internal.h"
#include "support/text.h"

#include <stdio.h>

#define NAME_SIZE 32

/* Turns the kernel's connection into one to sockets here, which lead to the kernel's. */
static cellkeep_status dig_tunnels(struct place *place, const char *near_prefix,
                                   const char *far_prefix, cellkeep_error **error)
{
    struct kernel_sockets *sockets = &place->kernel_sockets;
    struct connection *connection = sockets->connection;
    bool far_is_ipc = connection->ipc;
    connection->ipc = true;
    free(connection->address);
    if (!(connection->address = strdup(near_prefix)))
        return fail_memory(error);
    for (int kind = 0; kind < connection_socket_count(connection); kind++) {
        int port = connection->ports[kind];
        AUTO_FREE char *near = connection_socket_path(connection, (enum channel_kind)kind);
        AUTO_FREE char *far = text_format("%s-%d", far_prefix, port);
        if (!near || !far ||
            !tunnels_listen(&sockets->tunnels, &place->link.stream, near, far_is_ipc ? far : NULL,
                            port))
            return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot listen at %s", near_prefix);
    }
    return CELLKEEP_OK;
}

static cellkeep_status put_file(struct place *place, const char *far_prefix, cellkeep_error **error)
{
    struct kernel_sockets *sockets = &place->kernel_sockets;
    struct connection *connection = sockets->connection;
    const char *address = connection->ipc ? far_prefix : connection->address;
    if (!connection->ipc && sockets->has_published_ports) {
        memcpy(connection->ports, sockets->published_ports, sizeof connection->ports);
        address = "0.0.0.0";
    }
    const char *text = sockets->file_text = connection_to_text(connection, address);
    if (!text || !(sockets->file = text_format("%s.json", far_prefix)))
        return fail_memory(error);
    workspace_put_file(place->workspace, RUN_FOLDER, basename(sockets->file), FILE_SECRET, text,
                       strlen(text));
    return CELLKEEP_OK;
}

cellkeep_status place_connect_kernel(struct place *place, struct kernel_needs needs,
                                     cellkeep_error **error)
{
    struct kernel_sockets *sockets = &place->kernel_sockets;
    place_disconnect_kernel(place);
    text_random(sockets->stem, sizeof sockets->stem);
    AUTO_FREE char *near_prefix =
        text_format("%s/%s", place_folder_for_caller(place, RUN_FOLDER), sockets->stem);
    AUTO_FREE char *far_prefix =
        text_format("%s/%s", place_folder(place, RUN_FOLDER), sockets->stem);
    if (!near_prefix || !far_prefix)
        return fail_memory(error);
    bool ipc =
        !needs.needs_ports &&
        text_equals(cellkeep_options_text(place->link.options, CELLKEEP_OPTION_TRANSPORT), "ipc");
    sockets->connection = ipc ? connection_new_ipc(near_prefix, error) : connection_new_tcp(error);
    if (!sockets->connection)
        return CELLKEEP_UNAVAILABLE;
    sockets->connection->is_direct = ipc && needs.can_be_direct;
    /* Anyone on that machine can connect to a port, and a signature hides nothing. */
    if (!ipc && needs.can_encrypt)
        TRY(connection_encrypt(sockets->connection, error));
    TRY(put_file(place, far_prefix, error));
    /* A container that was not made for ports has published none, and may have no network.
     * A sandbox has none to publish. */
    bool has_open_ports = (place->link.traits.is_bare_host && !place->link.traits.is_offline) ||
                          (!place->link.traits.has_our_programs && !needs.needs_ports);
    bool is_in_reach = place->link.traits.shares_folders && (ipc || has_open_ports);
    return is_in_reach ? CELLKEEP_OK : dig_tunnels(place, near_prefix, far_prefix, error);
}

const struct connection *place_kernel_connection(const struct place *place)
{
    return place->kernel_sockets.connection;
}

const char *place_kernel_file(const struct place *place)
{
    return place->kernel_sockets.file;
}

void place_disconnect_kernel(struct place *place)
{
    struct kernel_sockets *sockets = &place->kernel_sockets;
    tunnels_close(&sockets->tunnels);
    const struct connection *connection = sockets->connection;
    int count = connection && connection->ipc ? connection_socket_count(connection) : 0;
    for (int kind = 0; kind < count; kind++) {
        char name[NAME_SIZE];
        snprintf(name, sizeof name, "%s-%d", sockets->stem, connection->ports[kind]);
        workspace_remove_file(place->workspace, RUN_FOLDER, name);
    }
    if (sockets->file)
        workspace_remove_file(place->workspace, RUN_FOLDER, basename(sockets->file));
    connection_free(TAKE(sockets->connection));
    free(TAKE(sockets->file));
    free(TAKE(sockets->file_text));
}

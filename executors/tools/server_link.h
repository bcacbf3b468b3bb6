/* Lines of JSON to and from a server's process. Nothing here blocks, or holds more than a limit. */
#pragma once

#include "executors/tools/host_program.h"
#include "support/buffer.h"
#include "support/loop.h"

#define MAX_MESSAGE_SIZE (32 * MIB)

struct server_link {
    struct loop *loop;
    struct host_program program;
    struct buffer in, out;
    /* How much of `in` has been handed out, and searched for a line's end; and of `out`, sent. */
    size_t taken, searched, sent;
    /* The end of what it has printed on stderr, which may hold secrets. */
    struct buffer log;
    /* The events that the loop watches for, in the order of the program's descriptors. */
    uint32_t watched[3];
    /* The process and all below it are gone. */
    bool has_ended;
};

struct server_link server_link_new(struct loop *loop);
/* `server` is as in tools_file.h. */
cellkeep_status server_link_open(struct server_link *link, const json_t *server,
                                 cellkeep_error **error);
/* Keeps the log. */
void server_link_close(struct server_link *link);
/* Takes over `message`, and adds "jsonrpc". Past the limit, `out` has failed. */
void server_link_send(struct server_link *link, json_t *message);
/* Reads and sends some. At a line that is past the limit, `in` has failed. */
void server_link_advance(struct server_link *link);
/* Until the next advance it does not wake the loop, and a flood waits in its pipes. */
void server_link_rest(struct server_link *link);
/* The next line that is JSON, or NULL. Servers also print other things. */
json_t *server_link_take(struct server_link *link);

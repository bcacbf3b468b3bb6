/* The client of one MCP server, in either era of the protocol. A server that has ended or hangs is
 * started again for the next call. */
#pragma once

#include "executors/tools/server_link.h"

enum server_phase {
    SERVER_DOWN,
    /* Until it has listed its tools. */
    SERVER_GREETING,
    SERVER_UP,
    SERVER_ENDING,
};

struct tool_server {
    /* These are lent, and `settings` is as in tools_file.h. */
    const char *name;
    const json_t *settings;
    double start_timeout;
    /* Gets a call's "result", or else a sentence that has nothing of the server's log in it. */
    void (*on_answer)(void *owner, size_t id, const json_t *result, const char *exception,
                      const char *problem);
    void *owner;

    enum server_phase phase;
    struct server_link link;
    /* As in "it ...": why it is ending, or ended. It is empty after a stop. */
    char fault[256];
    /* What the server or the system said of that. Like its log, it may hold secrets. */
    char detail[512];
    /* For a step of the greeting, a probe or an end. */
    int64_t deadline;
    /* Of the era without a handshake. */
    bool is_stateless;
    json_int_t last_id;
    /* The requests that are not calls; 0 for none. */
    json_int_t greeting_id, list_id, listen_id, probe_id;
    /* Each has the caller's "id" and "params"; "request" while the server has it; and "due" if it
     * is to be sent again at that time. */
    json_t *calls;

    /* The server has ended the subscription, which the next call renews. */
    bool wants_to_listen;
    bool wants_list;
    bool has_sent_empty_cursor;
    json_t *pages;
    size_t page_count;
    /* A whole list of its tools, as MCP has them, for the owner to take. */
    json_t *new_tools;
};

/* The first five members and `link` must be set. */
void tool_server_start(struct tool_server *server);
/* Takes over `params`, which are those of tools/call. */
void tool_server_call(struct tool_server *server, size_t id, json_t *params);
/* Harmless for an id that it does not have. */
void tool_server_cancel(struct tool_server *server, size_t id);
void tool_server_advance(struct tool_server *server);
/* Advance until it is down. */
void tool_server_stop(struct tool_server *server);
void tool_server_clear(struct tool_server *server);

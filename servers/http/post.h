/* One POST to /mcp. To the protocol it is a client of its own, which lasts until its calls end. */
#pragma once

#include "servers/http/exchange.h"
#include "servers/mcp/request.h"

#define VERSION_HEADER "MCP-Protocol-Version"
#define SESSION_ID_HEADER "Mcp-Session-Id"

struct post {
    /* First, since the transport's functions get only this. */
    struct mcp_client client;
    struct exchange *exchange;
    char id_prefix[160];
    bool is_stateless;
    /* For a client that has sent `initialize`; else empty. */
    char new_session_id[33];
    /* Of the last request that was admitted, or NULL. */
    json_t *id;
    /* Whether a client that goes away cancels that request. */
    bool needs_reader;
    /* Rung when there is progress to send, and when the last call ends. */
    int bell;

    pthread_mutex_t lock;
    size_t open_calls;
    bool takes_progress;
    /* Whole events. */
    struct buffer progress;
    struct buffer answer;
    /* Of the answer, if that is an error and not in a batch. */
    int error_code;

    /* The rest is for the response, and its connection's thread alone. */
    bool is_event_stream;
    /* What is to be sent next, and after that the file, unless it is -1. */
    struct buffer unsent;
    int unsent_file;
    bool is_complete;
};

/* ---- post_response.c ---- */

/* Waits until it is known how to respond, and does. False if the client has gone. */
bool post_respond(struct post *post);
bool post_has_open_calls(struct post *post);

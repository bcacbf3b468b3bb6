/* One request of an SDK's, and the functions that serve them. */
#pragma once

#include "servers/e2b/feed.h"
#include "servers/e2b/sandbox.h"

#define STREAM_TYPE "application/connect+json"

struct request {
    struct exchange *exchange;
    const struct operation *operation;
    struct sandboxes *all;
    /* The part of the path that names something, or NULL. */
    char *name;
    /* The sandbox that the path or a header names, or NULL. With a header, it has been entered
     * while the request is served, though not while the response is sent. */
    struct sandbox *sandbox;
    /* The body if it is JSON, or a stream's first message. */
    json_t *body;
    /* These two are the exchange's. */
    struct refusal *refusal;
    int client;

    /* For the log. */
    int64_t began_at;
    const char *outcome;
    /* For a response that is streamed. `end` comes when the exchange ends, if it is set. */
    struct feed *feed;
    void (*end)(struct request *request);
    void *data;
};

/* Takes over the body, which is NULL for lack of memory. */
bool request_respond(struct request *request, unsigned status, json_t *body);
bool request_respond_empty(struct request *request);
/* With envelopes that are all there already. */
bool request_respond_stream(struct request *request, const struct buffer *envelopes);
/* A parameter of the query, to free; or NULL. */
char *request_parameter(const struct request *request, const char *name);
/* One page of a list. Each item is [cursor, value], and they are sorted by the first. */
bool request_respond_page(struct request *request, json_t *items, bool is_ascending);
/* These return false. */
PRINTF(2) bool request_refuse(struct request *request, const char *format, ...);
bool request_refuse_feature(struct request *request, const char *feature);
/* An error as Connect has it. */
json_t *connect_error(unsigned status, const char *message);

/* ---- control.c ---- */
bool serve_create(struct request *request);
bool serve_list(struct request *request);
bool serve_info(struct request *request);
bool serve_kill(struct request *request);
bool serve_connect(struct request *request);
bool serve_timeout(struct request *request);
bool serve_pause(struct request *request);
bool serve_fork(struct request *request);

/* ---- snapshots.c ---- */
bool serve_snapshot(struct request *request);
bool serve_snapshot_list(struct request *request);
bool serve_snapshot_removal(struct request *request);

/* ---- interpreter.c and execute.c ---- */
bool serve_context_creation(struct request *request);
bool serve_context_list(struct request *request);
bool serve_context_restart(struct request *request);
bool serve_context_removal(struct request *request);
bool serve_execute(struct request *request);

/* ---- files.c and upload.c ---- */
bool serve_download(struct request *request);
bool serve_upload(struct request *request);
bool serve_stat(struct request *request);
bool serve_list_dir(struct request *request);
bool serve_make_dir(struct request *request);
bool serve_move(struct request *request);
bool serve_remove(struct request *request);

/* ---- commands.c ---- */
bool serve_command_start(struct request *request);
bool serve_command_connect(struct request *request);
bool serve_command_list(struct request *request);
bool serve_command_signal(struct request *request);
bool serve_command_input(struct request *request);
bool serve_command_input_stream(struct request *request);
bool serve_command_input_end(struct request *request);

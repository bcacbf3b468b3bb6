/* A Jupyter kernel that runs nothing itself, but passes each request on to a named session. */
#pragma once

#include "cli/verbs/jupyter/sockets.h"
#include "servers/socket/frames.h"

struct bridge {
    const char *name;
    struct jupyter_sockets sockets;
    struct peer session;
    bool is_connected;
    /* What the session said of itself when it was last joined, or NULL. */
    json_t *status;

    /* The session has been asked something, for this request; or with NULL, for widgets' news. */
    bool is_waiting;
    json_t *current;
    /* One that has come meanwhile. */
    json_t *next;
    bool has_shown_error;
    /* A cell has failed, so those that were sent with it do not run. */
    bool is_aborting;
    json_int_t execution_count;

    bool has_asked_for_widgets, has_widgets;
    /* When to ask for their news, or NEVER. */
    int64_t news_at;
};

/* bridge.c. Returns once the client has shut it down, or gone. */
cellkeep_status bridge_serve(const char *name, const char *connection_file, cellkeep_error **error);
/* Sends the session a request, and takes over `header`. A failure is told as the answer. */
void bridge_ask(struct bridge *bridge, const char *type, json_t *header, const char *body,
                size_t size);
/* Joins the session, unless it has. */
cellkeep_status bridge_connect(struct bridge *bridge, cellkeep_error **error);

/* requests.c */
/* False if it is for the session. */
bool requests_answer_here(struct bridge *bridge, enum jupyter_channel channel,
                          const json_t *request);
/* Takes over `request`. With NULL, it asks for widgets' news. */
void requests_begin(struct bridge *bridge, json_t *request);
void requests_see_event(struct bridge *bridge, const struct socket_frame *event);
/* One of `answer` and `problem` is NULL. */
void requests_finish(struct bridge *bridge, json_t *answer, const char *problem);
void requests_abort(struct bridge *bridge, const json_t *request);

/* The calls that a block makes to tools: from connections to events, and from answers back. All
 * that comes over a connection is untrusted. */
#pragma once

#include "executors/model/event.h"
#include "executors/tools/tool_log.h"
#include "executors/tools/tool_socket.h"
#include "support/loop.h"

#include <pthread.h>

struct tool_call;
struct tool_answer;

struct tool_calls {
    struct loop *loop;
    struct events *events;
    const cellkeep_options *options;

    /* While a block runs, and has time left. */
    bool is_open;
    /* Once it is not, when code stops waiting. */
    int64_t hang_up_at;
    /* Whether that has happened to the block that is running. */
    bool has_hung_up;
    struct tool_call *first;
    size_t count;
    /* The size of the arguments that are being read, or that wait for an answer. */
    size_t held;
    size_t last_id;
    struct tool_log log;
    /* Calls to the keys of this object, which is lent or NULL, go to these events instead. */
    const json_t *server_routes;
    struct events server_events;

    /* It guards `answers`, which is all that other threads touch. */
    pthread_mutex_t lock;
    struct tool_answer *answers;
};

/* The last three are lent. */
void tool_calls_init(struct tool_calls *calls, struct loop *loop, struct events *events,
                     const cellkeep_options *options);
void tool_calls_free(struct tool_calls *calls);

void tool_calls_begin_block(struct tool_calls *calls);
/* Drops the calls that have no answer, and lets no more reach the caller. Code learns of it after
 * `delay`. */
void tool_calls_cut_off(struct tool_calls *calls, int64_t delay);
/* The same, with no delay. The log is then complete. */
void tool_calls_end_block(struct tool_calls *calls);

/* Takes over a non-blocking socket. */
void tool_calls_admit(struct tool_calls *calls, int fd);
void tool_calls_advance(struct tool_calls *calls);
/* Takes over `frame`. TOOL_UNANSWERED passes the call on to the servers. Safe from any thread. */
cellkeep_status tool_calls_answer(struct tool_calls *calls, size_t id, enum tool_outcome outcome,
                                  struct buffer frame, cellkeep_error **error);

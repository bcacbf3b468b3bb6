/* One request to a kernel, and all that comes back for it. */
#pragma once

#include "executors/runners/runner.h"
#include "kernel_client/client.h"

struct exchange {
    char id[WIRE_ID_SIZE];
    /* Where output goes; NULL for a request that shows none. */
    struct transcript *transcript;
    /* With a kernel of our own, output that threads and tasks of earlier blocks give meanwhile is
     * this block's. With a shared kernel it may be someone else's. */
    bool takes_all_output;

    /* When the kernel took the request up, and when it said that the code had begun; 0 before. */
    int64_t busy_at;
    int64_t began_at;
    bool idle;
    json_t *reply;
    int64_t heard_at;
    /* A request that follows an idle message with no reply. Replies keep their order, so its answer
     * tells a reply that will never come from one that is slow. */
    char probe_id[WIRE_ID_SIZE];
    bool probe_answered;
};

void exchange_clear(struct exchange *exchange);
/* False for a message that it has no use for: another's, or output when it shows none. */
bool exchange_take(struct exchange *exchange, const struct kernel_news *news);
/* True once the reply and the idle message have both come, or one has and the other will not. */
bool exchange_await(struct exchange *exchange, struct kernel_client *client, struct loop *loop);
/* Reads an execute_request's end. True if it asked for the kernel to exit. */
bool exchange_conclude(struct exchange *exchange, struct ending *ending);
/* Reads the bundled kernel's account of the state, if the reply has one, into the runner. True if
 * the kernel has started afresh, and so lacks the preload code. */
bool exchange_read_state(const struct exchange *exchange, bool is_block, struct runner *runner);
/* The same for only what a block's reply tells of the time before it. */
bool exchange_read_before(const struct exchange *exchange, struct runner *runner);
/* Reads whether the next block will have a checkpoint, if the reply says. */
void exchange_read_gap(const struct exchange *exchange, struct checkpoint_gap *gap);

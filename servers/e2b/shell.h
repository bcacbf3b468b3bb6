/* An executor for shell blocks, beside a sandbox's session. It serves one user at a time, and is
 * kept for the next, so that what a command has left in the background lives on. */
#pragma once

#include "servers/e2b/sandbox.h"

struct shell {
    struct sandbox *sandbox;
    cellkeep_executor *executor;
    /* The user's. A socket whose closing cancels the work, or -1; and who sees events, or NULL. */
    int client;
    cellkeep_event_handler handler;
    void *data;
    bool is_broken;
    struct shell *next;
};

/* For one who has entered the sandbox, and gives the shell back before leaving. */
struct shell *shell_take(struct sandbox *sandbox, int client, struct refusal *refusal);
void shell_give(struct shell *shell);
static inline void shell_cleanup(struct shell **shell)
{
    shell_give(*shell);
}
/* While nobody has entered it. */
void shells_free(struct sandbox *sandbox);

/* These block. A timeout of 0 is none. */
cellkeep_result *shell_run(struct shell *shell, const struct buffer *script, double timeout,
                           struct refusal *refusal);
/* The same for a script that must succeed. `printed` gets its stdout. */
bool shell_ask(struct shell *shell, const struct buffer *script, struct buffer *printed,
               struct refusal *refusal);
/* The size of a plain file in the work directory, with no link on the way to it; else -1. */
json_int_t shell_measure(struct shell *shell, const char *path);
bool shell_put(struct shell *shell, const char *local_path, const char *path,
               struct refusal *refusal);
bool shell_get(struct shell *shell, const char *path, const char *local_path,
               struct refusal *refusal);

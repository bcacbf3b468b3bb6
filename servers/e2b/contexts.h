/* A sandbox's contexts. Each is a session, which is opened when it is first needed. */
#pragma once

#include "servers/e2b/languages.h"
#include "servers/e2b/sandbox.h"

/* The id of the first, as in E2B. */
#define MAIN_CONTEXT "default"
/* To a session, the caller of every block. */
#define BLOCKS_CALLER "e2b"

struct context {
    atomic_size_t references;
    char id[ID_SIZE];
    const struct language *language;
    char *folder;
    /* It runs the blocks that name only its language. */
    bool is_default;
    /* Under the sandbox's lock. */
    struct context *next;

    /* Held while its session is opened, given a call or taken away. */
    pthread_mutex_t lock;
    struct session *session;
    bool is_used, is_removed;

    /* The rest is for the session's thread, while there is one. */

    /* Its kernel may lack the folder or the sandbox's variables, or still have a block's. */
    bool is_unsettled;
    /* Its place has ended under it, so the next use opens another session. */
    atomic_bool is_broken;
    json_int_t blocks;
    /* What became of the variables after a block whose client had left, or NULL. */
    char *untold;
    /* For bash: names the file with its state. */
    char state_name[ID_SIZE];
};

void context_unref(struct context *context);
static inline void context_cleanup(struct context **context)
{
    context_unref(*context);
}
json_t *context_describe(const struct context *context);

/* ---- For one who has entered the sandbox. Each context that is returned is a reference. ---- */

struct context *contexts_find(struct sandbox *sandbox, const char *id, struct refusal *refusal);
/* A new one, or with `is_default` the one for that language. Its session is open. */
struct context *contexts_open(struct sandbox *sandbox, const struct language *language,
                              const char *folder, bool is_default, int client,
                              struct refusal *refusal);
json_t *contexts_list(struct sandbox *sandbox, int client);
/* Takes the call over, unless it fails. */
bool context_submit(struct sandbox *sandbox, struct context *context, struct call *call, int client,
                    struct refusal *refusal);
bool context_restart(struct sandbox *sandbox, struct context *context, int client,
                     struct refusal *refusal);
void context_remove(struct sandbox *sandbox, struct context *context);

/* ---- For the sandbox itself, while nobody has entered it ---- */

bool contexts_add_main(struct sandbox *sandbox);
/* With its lock held; and from what that gave. */
json_t *contexts_describe(const struct sandbox *sandbox);
bool contexts_read(struct sandbox *sandbox, const json_t *descriptions);
/* Saves and stops those in Python. If one cannot be saved, the first lives on. */
bool contexts_save(struct sandbox *sandbox, struct refusal *refusal);
/* Ends all their sessions in that way, and waits for it. */
void contexts_end(struct sandbox *sandbox, void (*end)(struct session *session));
/* Stops them without waiting. */
void contexts_stop(struct sandbox *sandbox);
void contexts_free(struct sandbox *sandbox);

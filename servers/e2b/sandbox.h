/* A sandbox, and all that one owner has. Any thread may call these, and most of them block.
 *
 * To sessions, a sandbox is one of its owner's chats that no header can name. So it counts towards
 * the owner's limits, and has a folder of its own in the store, where its record is kept too. */
#pragma once

#include "servers/e2b/templates.h"
#include "servers/e2b/wire.h"
#include "servers/http/chats.h"

#define SANDBOX_PREFIX "e2b+"
/* How long a sandbox lives where nobody has said. */
#define USUAL_SECONDS 300

enum sandbox_state {
    /* No client has heard of it yet. */
    SANDBOX_NEW,
    /* If a server before this one ran it, it is down until its next use. */
    SANDBOX_RUNNING,
    SANDBOX_PAUSED,
    SANDBOX_GONE,
};

struct sandboxes {
    struct owner *owner;
    struct templates templates;

    /* Guards the rest. Nothing slow runs under it. */
    pthread_mutex_t lock;
    struct sandbox *first;
    /* After a stop. They keep their folders locked while their sessions are saved. */
    struct sandbox *stopped;
    bool is_stopping, has_timer;
    /* The thread that ends sandboxes when their time is up, and the bell that wakes it. */
    pthread_t timer;
    int timer_bell;
    /* Held while records are read from the store. */
    pthread_mutex_t loading;
    bool has_loaded;
};

struct sandbox {
    struct sandboxes *all;
    atomic_size_t references;
    char id[ID_SIZE], scope[SCOPE_SIZE];
    /* What never changes: "templateID" as it was asked for, and "template" for the options;
     * "metadata", "envVars", "token", "startedAt", "autoPause", "autoResume", "offline"; "scope",
     * of the request that made it; and maybe "key", its Idempotency-Key. */
    json_t *terms;
    /* Its folder in the store, locked against other servers; or -1. */
    int folder;

    /* These three change under the lock of `all`. */
    struct sandbox *next;
    _Atomic enum sandbox_state state;
    _Atomic int64_t end_at;

    /* Held while it starts, pauses or ends. */
    pthread_mutex_t life;
    bool is_up;
    /* Both tell its users to leave. */
    atomic_bool is_going_down;
    int down_bell;

    /* Guards the rest. */
    pthread_mutex_t lock;
    size_t users;
    pthread_cond_t user_left;
    /* The first is the sandbox's own session, and is always there. */
    struct context *contexts;
    struct shell *idle_shells;
    struct process *processes;
    atomic_bool has_tried_javascript;
};

/* ---- sandboxes.c ---- */

/* These three are the owner's part of struct http_protocol. */
void *sandboxes_new(struct owner *owner);
void sandboxes_stop(void *sandboxes);
void sandboxes_free(void *sandboxes);

/* A reference, or NULL. */
struct sandbox *sandboxes_find(struct sandboxes *all, const char *id);
/* References to all that clients know of, and then NULL. Give each back, and free the array. */
struct sandbox **sandboxes_list(struct sandboxes *all);
/* Lends a new sandbox to the table, and returns a reference: to that one, or to an earlier one with
 * its "key". NULL if the server is stopping. */
struct sandbox *sandboxes_add(struct sandboxes *all, struct sandbox *sandbox);
/* Changes both, and the record. With SANDBOX_GONE it leaves the table. */
void sandbox_note(struct sandbox *sandbox, enum sandbox_state state, int64_t end_at);

/* ---- sandbox.c ---- */

/* `id` is NULL for a fresh one. Takes over the terms. */
struct sandbox *sandbox_new(struct sandboxes *all, const char *id, json_t *terms);
struct sandbox *sandbox_ref(struct sandbox *sandbox);
void sandbox_unref(struct sandbox *sandbox);
static inline void sandbox_cleanup(struct sandbox **sandbox)
{
    sandbox_unref(*sandbox);
}

/* What a new sandbox is a copy of. At most one is set. */
struct origin {
    const char *image;
    /* One that the caller has entered. */
    struct sandbox *source;
};

/* Makes a sandbox, or finds the one that the terms' "key" has made. `client` is a socket. */
struct sandbox *sandbox_create(struct sandboxes *all, json_t *terms, struct origin origin,
                               int seconds, int client, struct refusal *refusal);
/* Resumes it if need be, and has it live for at least that long. */
bool sandbox_connect(struct sandbox *sandbox, int seconds, struct refusal *refusal);
bool sandbox_set_timeout(struct sandbox *sandbox, int seconds, struct refusal *refusal);
bool sandbox_pause(struct sandbox *sandbox, struct refusal *refusal);
/* False if it had gone already. */
bool sandbox_kill(struct sandbox *sandbox);
/* Pauses or kills it, if its time is up. */
void sandbox_expire(struct sandbox *sandbox);
/* As the server stops: ends its commands, and leaves its sessions to be saved with all others. */
void sandbox_stop(struct sandbox *sandbox);

/* It stays up until the caller leaves, which the caller must do soon after `down_bell` rings. */
bool sandbox_enter(struct sandbox *sandbox, struct refusal *refusal);
/* For one who has entered, and hands work to another thread. */
void sandbox_enter_again(struct sandbox *sandbox);
void sandbox_leave(struct sandbox *sandbox);

/* An empty session of the sandbox's. */
struct session *sandbox_open_session(struct sandbox *sandbox, const char *name, bool is_saved,
                                     struct refusal *refusal);
/* For one who has entered. */
struct session *sandbox_session(const struct sandbox *sandbox);

/* ---- records.c ---- */

const struct store_settings *sandboxes_store(const struct sandboxes *all);
/* The folder of the owner's chat of that name, to free; NULL if there is no store. */
char *records_folder(const struct sandboxes *all, const char *name);
/* Writes the file whole or not at all. */
bool records_write(int folder, const char *name, const json_t *record, bool flushes);
json_t *records_read(int folder, const char *name);
bool sandbox_write_record(struct sandbox *sandbox);
/* NULL if there is none, or another server has it. */
struct sandbox *sandbox_read_record(struct sandboxes *all, const char *id);
/* With all its saves. */
void sandbox_remove_record(struct sandbox *sandbox);

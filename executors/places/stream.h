/* The library's end of the stream to a supervisor. Nothing here blocks, and nothing that comes in
 * is trusted: code in a container can write to the stream. */
#pragma once

#include "supervisor/common/protocol.h"
#include "support/buffer.h"
#include "support/loop.h"

#include <jansson.h>

enum job_phase {
    JOB_NONE,
    JOB_RUNNING,
    JOB_EXITED,     /* value: the wait status */
    JOB_NO_PROGRAM, /* value: errno */
    JOB_NO_FOLDER,  /* value: errno */
    JOB_LOST,       /* the supervisor went away */
};

/* A program run by the supervisor. Its owner sets the callback and reads the rest. */
struct job {
    struct job *next;
    uint32_t id;
    enum job_phase phase;
    int value;
    void (*on_output)(void *owner, bool is_stderr, const char *data, size_t size);
    void *owner;
};

struct link {
    struct loop *loop;
    /* Lent by the place; -1 when the link is down. */
    int fd;
    /* Strips the framing that a place puts around the stream, in place. May be NULL. */
    size_t (*unwrap)(void *state, char *data, size_t size);
    void *unwrap_state;

    /* The supervisor's, as seen in its place; 0 until it has said hello. */
    int pid;
    unsigned unacknowledged;
    /* Out-of-memory kills, as of the latest acknowledgement. */
    int memory_kills;

    struct job *jobs;
    uint32_t last_job;
    struct buffer outgoing;
    struct buffer incoming;
    bool congested;
};

void link_open(struct link *link, struct loop *loop, int fd);
/* Running jobs become JOB_LOST. */
void link_close(struct link *link);
void link_advance(struct link *link);

void link_send(struct link *link, enum packet_type type, uint32_t job, int32_t value,
               const void *data, size_t size);
/* `argv` and `env` (NAME=VALUE to add, NAME to remove) are arrays of strings. */
void link_spawn(struct link *link, struct job *job, const char *folder, const json_t *argv,
                const json_t *env);
/* Follows a job that is running already. */
void link_follow(struct link *link, struct job *job, uint32_t id);
/* Stops following a job, which becomes JOB_NONE. */
void link_forget(struct link *link, struct job *job);

/* A job's on_output that keeps the end of the output in the buffer that is its owner. */
void job_keep_tail(void *buffer, bool is_stderr, const char *data, size_t size);
/* "exited with code 3", or "was killed by SIGSEGV". */
void describe_end(char *text, size_t room, int signal, int code);

/* A program that runs in a place. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum job_phase {
    JOB_NONE,
    JOB_RUNNING,
    JOB_EXITED,     /* value: the wait status */
    JOB_NO_PROGRAM, /* value: errno */
    JOB_NO_FOLDER,  /* value: errno */
    JOB_LOST,       /* the supervisor went away */
};

/* Its owner sets the first two, and reads the next two. */
struct job {
    void (*on_output)(void *owner, bool is_stderr, const char *data, size_t size);
    void *owner;
    enum job_phase phase;
    int value;

    struct job *next;
    uint32_t channel;
    /* Output for which no credit has gone back yet. */
    size_t consumed;
};

/* An on_output that keeps the end of the output in the buffer that is its owner. */
void job_keep_tail(void *buffer, bool is_stderr, const char *data, size_t size);
/* "exited with code 3", or "was killed by SIGSEGV". */
void describe_end(char *text, size_t room, int signal, int code);

/* A session's life, as one state machine. life.c has the table. */
#pragma once

#include <stdbool.h>

enum life {
    /* It waits for its source to make its executor. */
    LIFE_FORKING,
    LIFE_UNSTARTED,
    LIFE_RUNNING,
    /* It was saved as it idled out, and its executor is stopping. */
    LIFE_FALLING_ASLEEP,
    LIFE_ASLEEP,
    /* The same five, once it has been told to end. It has no name, and takes no more calls. */
    LIFE_ENDING_FORKING,
    LIFE_ENDING_UNSTARTED,
    LIFE_ENDING_RUNNING,
    LIFE_ENDING_FALLING_ASLEEP,
    LIFE_ENDING_ASLEEP,
};

enum life_event {
    /* Its executor has started and resumed, or was made by a fork. */
    ON_STARTED,
    /* The fork has failed, or the server has given it an executor instead. */
    ON_LEFT_UNFORKED,
    ON_SAVED_IDLE,
    ON_EXECUTOR_STOPPED,
    ON_TOLD_TO_END,
    LIFE_EVENT_COUNT
};

struct life_state {
    /* As a session's status has it; NULL for "idle" or "busy". */
    const char *status;
    bool awaits_fork, is_started, is_in_store, is_ending;
    /* LIFE_FORKING, to which nothing leads, stands for no change. */
    enum life next[LIFE_EVENT_COUNT];
};

const struct life_state *life_state(enum life life);
enum life life_after(enum life life, enum life_event event);

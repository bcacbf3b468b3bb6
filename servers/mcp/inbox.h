/* Where and when each of the client's lines is served. Most are served at once. A large one takes
 * long to parse, so it goes to another thread, as does each line that must not overtake it. */
#pragma once

#include "servers/mcp/lines.h"

#include <pthread.h>

struct inbox {
    void (*serve)(void *data, const struct lines *line);
    void *data;
    bool has_thread;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    /* The lines for the thread. The first stays here until it has been served. */
    struct deferred_line *deferred;
    size_t count;
    size_t size;
    bool is_closing;
};

/* `serve` may run on two threads at once. */
void inbox_init(struct inbox *inbox, void (*serve)(void *data, const struct lines *line),
                void *data);
/* Takes the line over. Blocks only while the thread is far behind. */
void inbox_add(struct inbox *inbox, struct lines line);
/* Blocks until every line has been served. It takes no more. */
void inbox_close(struct inbox *inbox);

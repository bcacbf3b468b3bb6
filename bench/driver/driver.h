/* The C client of the benchmarks. It takes orders as lines of JSON and answers each with one. */
#pragma once

#include <cellkeep.h>
#include <jansson.h>

#define MAX_SESSIONS 1024

struct driver {
    cellkeep_options *options;
    cellkeep_pool *pool;
    size_t pool_size;
    /* Orders for a single session go to the last. */
    cellkeep_executor *sessions[MAX_SESSIONS];
    size_t count;
};

/* Each carries out an order, and may add fields to the answer. */
typedef void order_handler(struct driver *driver, const json_t *order, json_t *answer);
order_handler single_start, single_run, single_restart, single_history, single_roll_back,
    single_fill, single_take;
order_handler single_put;
order_handler crowd_start, crowd_run, crowd_idle, crowd_stop;

/* These end the program, with a message, at any failure. */
void require(bool condition, const char *problem);
void check(const cellkeep_error *error);
void add_session(struct driver *driver, cellkeep_executor *executor);

double order_number(const json_t *order, const char *name);
double seconds_now(void);

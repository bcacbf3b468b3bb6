/* Many executors on one thread: each counts the primes of one range, all in one poll loop. */
#include <cellkeep.h>

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WORKERS = 4,
    RANGE = 25000
};

struct worker {
    cellkeep_executor *executor;
    enum {
        STARTING,
        COUNTING,
        STOPPING,
        STOPPED
    } stage;
    int first;
    long primes;
};

/* Leaving at once is safe: no kernel outlives the process that started it. */
static void check(const cellkeep_error *error)
{
    if (error) {
        fprintf(stderr, "%s\n", cellkeep_error_message(error));
        exit(1);
    }
}

static void begin_counting(struct worker *worker)
{
    char code[256];
    snprintf(code, sizeof code,
             "print(sum(n > 1 and all(n %% d for d in range(2, int(n**0.5) + 1))\n"
             "          for n in range(%d, %d)))",
             worker->first, worker->first + RANGE);
    cellkeep_error *error = NULL;
    cellkeep_block *block = cellkeep_block_new("python", code, strlen(code), &error);
    if (block)
        cellkeep_executor_begin_execute(worker->executor, block, &error);
    cellkeep_block_free(block);
    check(error);
}

static void finish_counting(struct worker *worker, cellkeep_result *result)
{
    const char *output = cellkeep_result_output(result, NULL);
    if (cellkeep_result_outcome(result) != CELLKEEP_OUTCOME_OK) {
        fputs(output, stderr);
        exit(1);
    }
    worker->primes = strtol(output, NULL, 10);
    printf("%ld from %d\n", worker->primes, worker->first);
    cellkeep_result_free(result);

    cellkeep_error *error = NULL;
    cellkeep_executor_begin_stop(worker->executor, &error);
    check(error);
}

/* Each operation ends with one DONE event, which is the moment to begin the next. */
static void advance(struct worker *worker)
{
    cellkeep_executor_dispatch(worker->executor);
    for (cellkeep_event *event; (event = cellkeep_executor_next_event(worker->executor));) {
        if (cellkeep_event_get_type(event) == CELLKEEP_EVENT_DONE) {
            check(cellkeep_event_error(event));
            if (worker->stage == STARTING)
                begin_counting(worker);
            else if (worker->stage == COUNTING)
                finish_counting(worker, cellkeep_event_take_result(event));
            worker->stage++;
        }
        cellkeep_event_free(event);
    }
}

int main(void)
{
    struct worker workers[WORKERS];
    struct pollfd watched[WORKERS];
    for (int i = 0; i < WORKERS; i++) {
        cellkeep_error *error = NULL;
        cellkeep_executor *executor = cellkeep_executor_new(NULL, &error);
        if (executor)
            cellkeep_executor_begin_start(executor, &error);
        check(error);
        workers[i] = (struct worker){executor, STARTING, .first = i * RANGE};
        watched[i] = (struct pollfd){cellkeep_executor_fd(executor), POLLIN, 0};
    }

    long total = 0;
    for (int running = WORKERS; running;) {
        if (poll(watched, WORKERS, -1) < 0 && errno != EINTR) {
            perror("poll");
            exit(1);
        }
        for (int i = 0; i < WORKERS; i++) {
            if (!watched[i].revents)
                continue;
            advance(&workers[i]);
            if (workers[i].stage == STOPPED) {
                total += workers[i].primes;
                cellkeep_executor_free(workers[i].executor);
                watched[i] = (struct pollfd){.fd = -1};
                running--;
            }
        }
    }
    printf("%ld primes below %d\n", total, WORKERS * RANGE);
    return 0;
}

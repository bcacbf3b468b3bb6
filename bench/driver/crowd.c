/* Orders for all sessions at once, in one poll loop. */
#include "bench/driver/driver.h"

#include <poll.h>
#include <string.h>

/* One round of the loop. Returns how many operations ended, and stores their output by session. */
static size_t serve_round(struct driver *driver, int milliseconds, json_t *outputs)
{
    static struct pollfd watched[MAX_SESSIONS];
    for (size_t i = 0; i < driver->count; i++)
        watched[i] = (struct pollfd){cellkeep_executor_fd(driver->sessions[i]), POLLIN, 0};
    require(poll(watched, driver->count, milliseconds) >= 0, "poll failed");
    size_t ended = 0;
    for (size_t i = 0; i < driver->count; i++) {
        if (!watched[i].revents)
            continue;
        cellkeep_executor_dispatch(driver->sessions[i]);
        for (cellkeep_event *event; (event = cellkeep_executor_next_event(driver->sessions[i]));) {
            check(cellkeep_event_error(event));
            ended += cellkeep_event_get_type(event) == CELLKEEP_EVENT_DONE;
            cellkeep_result *result = cellkeep_event_take_result(event);
            if (result)
                json_array_set_new(outputs, i, json_string(cellkeep_result_output(result, NULL)));
            cellkeep_result_free(result);
            cellkeep_event_free(event);
        }
    }
    return ended;
}

/* Adds `count` sessions, with at most `at_once` of them starting at any moment. */
void crowd_start(struct driver *driver, const json_t *order, json_t *answer)
{
    (void)answer;
    size_t count = (size_t)order_number(order, "count");
    size_t at_once = (size_t)order_number(order, "at_once");
    for (size_t begun = 0, ended = 0; ended < count; ended += serve_round(driver, -1, NULL)) {
        for (; begun < count && begun - ended < at_once; begun++) {
            cellkeep_error *error = NULL;
            cellkeep_executor *executor = cellkeep_executor_new(driver->options, &error);
            if (executor)
                cellkeep_executor_begin_start(executor, &error);
            check(error);
            add_session(driver, executor);
        }
    }
}

/* Runs one of `codes` in each session. */
void crowd_run(struct driver *driver, const json_t *order, json_t *answer)
{
    json_t *outputs = json_array();
    for (size_t i = 0; i < driver->count; i++) {
        const char *code = json_string_value(json_array_get(json_object_get(order, "codes"), i));
        require(code, "too few blocks");
        cellkeep_error *error = NULL;
        cellkeep_block *block = cellkeep_block_new(NULL, code, strlen(code), &error);
        if (block)
            cellkeep_executor_begin_execute(driver->sessions[i], block, &error);
        check(error);
        cellkeep_block_free(block);
        json_array_append_new(outputs, json_null());
    }
    for (size_t ended = 0; ended < driver->count;)
        ended += serve_round(driver, -1, outputs);
    json_object_set_new(answer, "outputs", outputs);
}

/* Goes on serving for `seconds`, as a program with nothing to run would. */
void crowd_idle(struct driver *driver, const json_t *order, json_t *answer)
{
    (void)answer;
    double until = seconds_now() + order_number(order, "seconds");
    for (double left; (left = until - seconds_now()) > 0;)
        serve_round(driver, (int)(left * 1000) + 1, NULL);
}

void crowd_stop(struct driver *driver, const json_t *order, json_t *answer)
{
    (void)order, (void)answer;
    for (size_t i = 0; i < driver->count; i++)
        cellkeep_executor_begin_stop(driver->sessions[i], NULL);
    for (size_t ended = 0; ended < driver->count;)
        ended += serve_round(driver, -1, NULL);
    while (driver->count)
        cellkeep_executor_free(driver->sessions[--driver->count]);
}

/* Orders for one session, through the blocking calls. */
#include "bench/driver/driver.h"

#include <string.h>
#include <unistd.h>

#define POOL_SECONDS 120

static cellkeep_executor *current(const struct driver *driver)
{
    require(driver->count, "no session has been started");
    return driver->sessions[driver->count - 1];
}

void single_start(struct driver *driver, const json_t *order, json_t *answer)
{
    (void)order, (void)answer;
    cellkeep_error *error = NULL;
    cellkeep_executor *executor = cellkeep_executor_new(driver->options, &error);
    if (executor)
        cellkeep_executor_start(executor, &error);
    check(error);
    add_session(driver, executor);
}

/* Line ends are left out of the count, because AutoGen adds some of its own. */
static void count_printed(cellkeep_event *event, void *data)
{
    if (cellkeep_event_get_type(event) != CELLKEEP_EVENT_STDOUT)
        return;
    size_t size, *printed = data;
    const char *text = cellkeep_event_text(event, &size), *end = text + size;
    *printed += size;
    for (; (text = memchr(text, '\n', (size_t)(end - text))); text++)
        --*printed;
}

static json_t *describe(const cellkeep_result *result)
{
    json_t *changed = json_array();
    for (size_t i = 0; cellkeep_result_changed_file(result, i); i++)
        json_array_append_new(changed, json_string(cellkeep_result_changed_file(result, i)));
    return json_pack("{sI ss ss ss so sb ss?}", "index", (json_int_t)cellkeep_result_index(result),
                     "status", cellkeep_outcome_name(cellkeep_result_outcome(result)), "state",
                     cellkeep_state_name(cellkeep_result_state(result)), "output",
                     cellkeep_result_output(result, NULL), "changed_files", changed,
                     "changed_files_complete", cellkeep_result_changed_files_complete(result),
                     "changes_summary", cellkeep_result_changes_summary(result));
}

/* Runs `code` up to `repeat` times, each after `pause`, and describes the last result. */
void single_run(struct driver *driver, const json_t *order, json_t *answer)
{
    cellkeep_executor *executor = current(driver);
    const char *code = json_string_value(json_object_get(order, "code"));
    useconds_t pause = (useconds_t)(order_number(order, "pause") * 1e6);
    json_t *times = json_array();
    size_t printed = 0;
    cellkeep_executor_set_handler(executor, count_printed, &printed);
    for (int left = (int)order_number(order, "repeat"); left--;) {
        if (pause)
            usleep(pause);
        cellkeep_error *error = NULL;
        double begun = seconds_now();
        cellkeep_result *result = cellkeep_executor_run(executor, code, &error);
        json_array_append_new(times, json_real(seconds_now() - begun));
        check(error);
        if (cellkeep_result_outcome(result) != CELLKEEP_OUTCOME_OK)
            left = 0;
        if (!left)
            json_object_update_new(answer, describe(result));
        cellkeep_result_free(result);
    }
    cellkeep_executor_set_handler(executor, NULL, NULL);
    json_object_set_new(answer, "times", times);
    json_object_set_new(answer, "printed", json_integer((json_int_t)printed));
}

void single_restart(struct driver *driver, const json_t *order, json_t *answer)
{
    (void)order, (void)answer;
    cellkeep_error *error = NULL;
    cellkeep_executor_restart(current(driver), &error);
    check(error);
}

static json_t *query(struct driver *driver, cellkeep_query kind, size_t step)
{
    cellkeep_error *error = NULL;
    char *text = cellkeep_executor_query(current(driver), kind, NULL, step, &error);
    check(error);
    json_t *answer = json_loads(text, 0, NULL);
    cellkeep_text_free(text);
    return answer;
}

void single_history(struct driver *driver, const json_t *order, json_t *answer)
{
    (void)order;
    json_t *history = query(driver, CELLKEEP_QUERY_HISTORY, 0), *held = json_array();
    const json_t *steps = json_object_get(history, "steps");
    for (size_t i = 0; i < json_array_size(steps); i++)
        if (json_is_true(json_object_get(json_array_get(steps, i), "held")))
            json_array_append(held, json_object_get(json_array_get(steps, i), "step"));
    json_object_set_new(answer, "held", held);
    json_decref(history);
}

/* Goes back to `step`, after `pause`. */
void single_roll_back(struct driver *driver, const json_t *order, json_t *answer)
{
    usleep((useconds_t)(order_number(order, "pause") * 1e6));
    double begun = seconds_now();
    json_decref(
        query(driver, CELLKEEP_QUERY_ROLLBACK_TO_STEP, (size_t)order_number(order, "step")));
    json_object_set_new(answer, "took", json_real(seconds_now() - begun));
}

void single_put(struct driver *driver, const json_t *order, json_t *answer)
{
    (void)answer;
    cellkeep_error *error = NULL;
    cellkeep_executor_put_file(current(driver), json_string_value(json_object_get(order, "file")),
                               NULL, &error);
    check(error);
}

/* Waits until the pool is full. The first time, makes it with `size`. */
void single_fill(struct driver *driver, const json_t *order, json_t *answer)
{
    (void)answer;
    if (!driver->pool) {
        cellkeep_error *error = NULL;
        driver->pool_size = (size_t)order_number(order, "size");
        driver->pool = cellkeep_pool_new(driver->options, driver->pool_size, &error);
        check(error);
    }
    double deadline = seconds_now() + POOL_SECONDS;
    while (cellkeep_pool_ready(driver->pool) < driver->pool_size) {
        require(seconds_now() < deadline, "the pool did not fill");
        usleep(1000);
    }
}

void single_take(struct driver *driver, const json_t *order, json_t *answer)
{
    (void)order, (void)answer;
    require(driver->pool, "there is no pool");
    cellkeep_error *error = NULL;
    cellkeep_executor *executor = cellkeep_pool_take(driver->pool, POOL_SECONDS, &error);
    check(error);
    add_session(driver, executor);
}

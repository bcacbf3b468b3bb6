/* driver [OPTION=VALUE...] */
#include "bench/driver/driver.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

static const struct {
    const char *name;
    order_handler *handler;
} handlers[] = {
    {"start", single_start},
    {"run", single_run},
    {"restart", single_restart},
    {"history", single_history},
    {"rollback", single_roll_back},
    {"fill", single_fill},
    {"take", single_take},
    {"start_many", crowd_start},
    {"run_each", crowd_run},
    {"idle", crowd_idle},
    {"stop", crowd_stop},
    {"put", single_put},
    {0},
};

void require(bool condition, const char *problem)
{
    if (!condition) {
        fprintf(stderr, "%s\n", problem);
        exit(1);
    }
}

void check(const cellkeep_error *error)
{
    if (error)
        require(false, cellkeep_error_message(error));
}

void add_session(struct driver *driver, cellkeep_executor *executor)
{
    require(driver->count < MAX_SESSIONS, "too many sessions");
    driver->sessions[driver->count++] = executor;
}

double order_number(const json_t *order, const char *name)
{
    return json_number_value(json_object_get(order, name));
}

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void obey(struct driver *driver, const char *line)
{
    json_t *order = json_loads(line, 0, NULL), *answer = json_object();
    const char *name = json_string_value(json_object_get(order, "order"));
    size_t i = 0;
    while (handlers[i].name && (!name || strcmp(handlers[i].name, name) != 0))
        i++;
    require(handlers[i].name, "unknown order");
    double begun = seconds_now();
    handlers[i].handler(driver, order, answer);
    json_object_set_new(answer, "seconds", json_real(seconds_now() - begun));
    json_dumpf(answer, stdout, JSON_COMPACT);
    putchar('\n');
    fflush(stdout);
    json_decref(order);
    json_decref(answer);
}

int main(int argc, char **argv)
{
    static struct driver driver;
    driver.options = cellkeep_options_new();
    require(driver.options, "out of memory");
    for (int i = 1; i < argc; i++) {
        cellkeep_error *error = NULL;
        char *value = argv[i];
        const char *name = strsep(&value, "=");
        require(value, "usage: driver [OPTION=VALUE...]");
        cellkeep_options_parse(driver.options, name, value, &error);
        check(error);
    }
    puts("{}");
    fflush(stdout);

    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, stdin) > 0;)
        obey(&driver, line);
    free(line);
    crowd_stop(&driver, NULL, NULL);
    cellkeep_pool_free(driver.pool);
    cellkeep_options_free(driver.options);
    return 0;
}

/* A stateful session: variables outlast blocks, errors and timeouts. */
#include <cellkeep.h>

#include <stdio.h>

static const char *const steps[] = {
    "squares = [n * n for n in range(10)]",
    "squares[10]",
    "while True: pass",
    "print(sum(squares))",
};

static void run_steps(cellkeep_executor *executor, cellkeep_error **error)
{
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        /* An exception or a timeout is a result. NULL means that the library itself failed. */
        cellkeep_result *result = cellkeep_executor_run(executor, steps[i], error);
        if (!result)
            return;
        printf(">>> %s\n%s(%s, state %s)\n", steps[i], cellkeep_result_output(result, NULL),
               cellkeep_outcome_name(cellkeep_result_outcome(result)),
               cellkeep_state_name(cellkeep_result_state(result)));
        cellkeep_result_free(result);
    }
}

int main(void)
{
    cellkeep_error *error = NULL;
    cellkeep_executor *executor = NULL;
    cellkeep_options *options = cellkeep_options_new();
    if (!options)
        return 1;
    if (cellkeep_options_set_number(options, CELLKEEP_OPTION_TIMEOUT, 3, &error) == CELLKEEP_OK)
        executor = cellkeep_executor_new(options, &error);
    cellkeep_options_free(options);

    if (executor && cellkeep_executor_start(executor, &error) == CELLKEEP_OK)
        run_steps(executor, &error);
    cellkeep_executor_free(executor);

    if (!error)
        return 0;
    fprintf(stderr, "%s\n", cellkeep_error_message(error));
    cellkeep_error_free(error);
    return 1;
}

/* Streaming and cancel: watches a search as it prints, and stops it at the first good answer.
 * Ctrl-C stops it too. */
#include <cellkeep.h>

#include <signal.h>
#include <stdio.h>
#include <string.h>

static const char search[] = "import itertools, time\n"
                             "for n in itertools.count(1):\n"
                             "    print(f'{n}: {2**n}' + '!' * (2**n > 1000), flush=True)\n"
                             "    time.sleep(0.1)\n";

static cellkeep_executor *executor;

static void on_interrupt(int number)
{
    (void)number;
    cellkeep_executor_cancel(executor);
}

static void on_event(cellkeep_event *event, void *data)
{
    (void)data;
    size_t size;
    const char *text = cellkeep_event_text(event, &size);
    if (cellkeep_event_get_type(event) != CELLKEEP_EVENT_STDOUT)
        return;
    fwrite(text, 1, size, stdout);
    fflush(stdout);
    /* A chunk may end anywhere, so the sign to stop is a single character. */
    if (memchr(text, '!', size))
        cellkeep_executor_cancel(executor);
}

static bool run(const char *code, cellkeep_error **error)
{
    cellkeep_result *result = cellkeep_executor_run(executor, code, error);
    if (!result)
        return false;
    printf("(%s, state %s)\n", cellkeep_outcome_name(cellkeep_result_outcome(result)),
           cellkeep_state_name(cellkeep_result_state(result)));
    cellkeep_result_free(result);
    return true;
}

int main(void)
{
    cellkeep_error *error = NULL;
    executor = cellkeep_executor_new(NULL, &error);
    bool ok = executor && cellkeep_executor_start(executor, &error) == CELLKEEP_OK;
    if (ok) {
        cellkeep_executor_set_handler(executor, on_event, NULL);
        sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt}, NULL);
        ok = run(search, &error) && run("print('the search got as far as', n)", &error);
        /* The handler must be gone before its executor is. */
        signal(SIGINT, SIG_DFL);
    }
    if (!ok)
        fprintf(stderr, "%s\n", cellkeep_error_message(error));
    cellkeep_error_free(error);
    cellkeep_executor_free(executor);
    return !ok;
}

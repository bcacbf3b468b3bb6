/* The tweaks that setup_stock.py makes to a stock kernel. */
#include "tests/harness/session.h"

#define SKIPPED "print(list(get_ipython().cellkeep_skipped))"

/* `removal` runs in the kernel before cellkeep's own code, to make it like another version. */
static cellkeep_executor *start_without(const char *removal)
{
    const char *startup = write_file("startup.py", removal);
    return start(SETTINGS(format("env=PYTHONSTARTUP=%s", startup)));
}

static void assert_later_tweaks_hold(cellkeep_executor *executor)
{
    assert_prints(executor,
                  "import sys; kernel = get_ipython().kernel\n"
                  "print(sys.stdout.write.__name__, sys.stderr.write.__name__,\n"
                  "      kernel._restore_input.__name__, kernel._execute_sleep,\n"
                  "      kernel.iopub_thread.socket.sndhwm)",
                  "collect collect stop_heeding_interrupts 0.0 0");
}

TEST_ON(STOCK, no_tweak_is_skipped)
{
    cellkeep_executor *executor = start(NULL);
    assert_prints(executor, "print(get_ipython().cellkeep_skipped)", "{}");
    assert_later_tweaks_hold(executor);
}

TEST_ON(STOCK, a_name_that_the_first_tweak_misses_leaves_the_others)
{
    cellkeep_executor *executor = start_without("for each in type(get_ipython()).__mro__:\n"
                                                "    if 'exiter' in vars(each): del each.exiter\n");
    assert_later_tweaks_hold(executor);
    assert_prints(executor, SKIPPED, "['make_exit_exit']");
    assert_has(output(run(executor, "print(get_ipython().cellkeep_skipped)")), "'exiter'");
}

TEST_ON(STOCK, a_name_that_the_sender_lacks_leaves_the_streams_tweaked)
{
    cellkeep_executor *executor =
        start_without("del type(get_ipython().kernel.iopub_thread)._handle_event\n");
    assert_later_tweaks_hold(executor);
    assert_prints(executor, SKIPPED, "['spare_the_sender']");
    assert_ends(run(executor, "exit(3); print('ran on')"), "error 3 kept");
}

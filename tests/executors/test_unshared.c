/* What only a place without a shared folder has to do. */
#include "tests/harness/session.h"

#include <poll.h>
#include <signal.h>

TEST(a_work_directory_that_is_mounted_there_is_not_copied)
{
    cellkeep_executor *executor = start(SETTINGS("env=CELLKEEP_TEST_PLACE=mounted"));
    const cellkeep_result *result = run_in(executor, "sh", "ln -s /etc link; echo far > file");
    assert_json(json_object_get(fields(result), "changed_files"), "['file']");
    assert_json(json_object_get(fields(result), "copy_problems"), "[]");
    assert_succeeds(cellkeep_executor_put_file, executor, write_file("put", "near\n"), NULL);
    assert_printed(run_in(executor, "sh", "cat file put"), "far\nnear");
    assert_text(list_folder("work"), "file link put ");
    assert_text(output_of(ARGV("find", in_scratch("tmp"), "-type", "f")), "");
}

TEST(code_of_many_windows_arrives_whole)
{
    const char *code = format("print(len('%s'))", repeat("0123456789", 500000));
    cellkeep_executor *executor = start(NULL);
    assert_prints(executor, code, "5000000");
    assert_printed(run_in(executor, "sh", format("#%s\nwc -c < $0", repeat("x", 5000000))),
                   "5000012");
}

TEST_ON(COMMAND, a_block_that_is_cancelled_on_its_way_does_not_run_and_leaves_no_file)
{
    cellkeep_executor *executor = start(NULL);
    const char *code = format("#%s\n" READY, repeat("x", 15 * MIB));
    assert_succeeds(cellkeep_executor_begin_execute, executor, new_block(NULL, code));
    /* The file needs some sixty windows to be whole. */
    for (int round = 0; round < 5; round++) {
        poll(&(struct pollfd){cellkeep_executor_fd(executor), POLLIN}, 1, 100);
        cellkeep_executor_dispatch(executor);
    }
    cellkeep_executor_cancel(executor);
    assert_ends(await_result(executor), "cancelled 125 none");
    assert_prints(executor, "print('next')", "next");
    assert_printed(run_in(executor, "sh", "ls | wc -l"), "1");
    assert_text(list_folder("work"), "");
}

TEST_ON(KERNEL, a_kernel_can_listen_on_ports_of_the_place)
{
    cellkeep_executor *executor = start(SETTINGS("transport=tcp"));
    assert_prints(executor, "print(open('/proc/net/tcp').read().count(' 0A ') >= 5)", "True");
}

TEST_ON(BUNDLED, a_kernel_that_knows_only_ports_gets_them_unasked)
{
    const char *wrapper =
        write_program("only-tcp", "#!/bin/sh\ngrep -q '\"tcp\"' \"$1\" && exec " DEBIAN_PYTHON
                                  " -m ipykernel_launcher -f \"$1\"\n");
    write_file("jupyter/kernels/ports/kernel.json",
               format("{\"argv\": [\"%s\", \"{connection_file}\"]}", wrapper));
    cellkeep_executor *executor =
        start(SETTINGS("kernel=ports", format("env=JUPYTER_PATH=%s", in_scratch("jupyter"))));
    assert_prints(executor, "print(get_ipython().kernel.parent.transport)", "tcp");
}

TEST(a_lost_supervisor_is_told_and_replaced)
{
    cellkeep_executor *executor = start(NULL);
    begin_until_ready(executor, "sh", SHELL_READY "sleep 600");
    const char *pid;
    json_t *command, *found = find_processes("container");
    json_object_foreach(found, pid, command)
        if (text_starts(json_string_value(command), "/proc/self/fd/3 container"))
            kill((pid_t)strtol(pid, NULL, 10), SIGKILL);
    const cellkeep_result *result = await_result(executor);
    assert_int_equal(cellkeep_result_outcome(result), CELLKEEP_OUTCOME_DIED);
    assert_has(closing_line(result), "The far supervisor ended");
    result = run(executor, "print('again', file=open('new', 'w')); print('again')");
    assert_starts(output(result), "again\n");
    assert_json(json_object_get(fields(result), "changed_files"), "['new']");
}

/* The work directory of a place that shares no folder: in before a block, and back after it. */
#include "tests/harness/random.h"
#include "tests/harness/session.h"
#include "tests/harness/unshared_place.h"

#include <poll.h>

static const cellkeep_result *shell(cellkeep_executor *executor, const char *code)
{
    return run_in(executor, "sh", code);
}

static const char *shell_here(const char *code)
{
    return output_of(ARGV("sh", "-c", format("cd %s/work || exit; %s", scratch(), code)));
}

static const char *problems(const cellkeep_result *result)
{
    return keep(json_to_text(json_object_get(fields(result), "copy_problems")), free);
}

TEST(files_are_there_for_the_init_command_and_come_back_however_a_block_ends)
{
    write_file("work/.hidden/in", "in\n");
    cellkeep_executor *executor = start(SETTINGS("init=cp .hidden/in .hidden/init"));
    const char *code = "import os; os.remove('.hidden/in'); open('a', 'w').write('1')\n" CRASH;
    assert_int_equal(cellkeep_result_outcome(run(executor, code)), CELLKEEP_OUTCOME_DIED);
    assert_text(list_folder("work/.hidden"), "init ");
    assert_text(read_file("work/a"), "1");
    run_past_deadline(executor, "sh", "printf 2 > a\n" SHELL_READY "sleep 600", LONG_GRACE);
    assert_text(read_file("work/a"), "2");
    begin_until_ready(executor, "sh", "printf 3 > a\n" SHELL_READY "sleep 600");
    cellkeep_executor_cancel(executor);
    assert_text(problems(await_result(executor)), "[]");
    assert_text(read_file("work/a"), "3");
}

TEST_ON(COMMAND, what_the_user_changes_during_a_block_is_kept_and_told)
{
    make_folder("work");
    shell_here("for name in both deleted alike; do echo old > $name; done");
    cellkeep_executor *executor = start(NULL);
    begin_until_ready(executor, "sh",
                      "echo far | tee both new alike; rm deleted; mkdir kind\n" SHELL_READY
                      "until [ -e go ]; do sleep 0.01; done");
    shell_here("echo mine | tee both deleted new kind; echo far > alike");
    write_file("work/go", "");
    const cellkeep_result *result = await_result(executor);
    assert_has(closing_line(result), "both was changed both by the code and here");
    assert_has(closing_line(result), "kept as new.local-1");
    assert_has(closing_line(result), "deleted was deleted by the code, but is kept");
    assert_lacks(problems(result), "alike");
    const char *look = "echo $(cat both new both.* new.* kind.* deleted) */";
    assert_text(shell_here(look), "far far mine mine mine mine kind/\n");
    assert_printed(shell(executor, look), "far far mine mine mine mine kind/");
}

TEST_ON(COMMAND, only_links_that_stay_inside_come_back)
{
    make_link("work/mine", make_folder("outside"));
    cellkeep_executor *executor = start(NULL);
    const cellkeep_result *result =
        shell(executor, "mkdir d; ln -s ../f d/good; ln -s ../.. d/up; ln -s /etc absolute\n"
                        "ln -s mine/x through; ln -s later/../f turning; mkfifo pipe");
    assert_text(list_folder("work"), "d mine ");
    assert_text(list_folder("work/d"), "good ");
    const char *const told[] = {"mine", "d/up", "absolute", "through", "turning", "pipe"};
    for (size_t i = 0; i < COUNT(told); i++)
        assert_has(problems(result), format("\"%s\"", told[i]));
    result = shell(executor, "rm mine; mkdir mine; echo far > mine/x; chmod 6755 mine/x");
    assert_text(problems(result), "[]");
    assert_text(shell_here("stat -c '%a %F' mine/x"), "755 regular file\n");
    assert_text(list_folder("outside"), "");
}

TEST_ON(COMMAND, what_is_past_the_limit_is_refused_with_a_remedy)
{
    make_folder("work");
    shell_here("truncate -s 5G large");
    assert_error(failed_start(NULL), CELLKEEP_INVALID, "the limit is 4 GiB; choose a smaller");
    shell_here("rm large");
    cellkeep_executor *executor = start(NULL);
    shell_here("truncate -s 5G large");
    cellkeep_error **error = new_error();
    assert_null(cellkeep_executor_run(executor, "pass", error));
    assert_error(*error, CELLKEEP_INVALID, "5.0 GiB to copy");
    shell_here("mv large small; echo small > small");
    const cellkeep_result *result = shell(executor, "truncate -s 5G large; cp small zz");
    assert_has(closing_line(result), "large was not copied back: the limit is 4 GiB");
    assert_text(list_folder("work"), "small zz ");
    assert_printed(shell(executor, "true"), "");
}

static void count_progress(cellkeep_event *event, void *count)
{
    *(int *)count += cellkeep_event_get_type(event) == CELLKEEP_EVENT_PROGRESS &&
                     strstr(cellkeep_event_text(event, NULL), "of 20.0 MB");
}

TEST_ON(COMMAND, a_cut_ends_a_transfer_and_a_new_place_is_filled_again)
{
    cellkeep_executor *executor = start(SETTINGS("link-timeout=2"));
    assert_printed(shell(executor, "echo kept > made"), "");
    assert_printed(shell(executor, "true"), "");
    int lines = 0;
    cellkeep_executor_set_handler(executor, count_progress, &lines);
    const char *large = write_file("large", repeat("0123456789", 2000000));
    assert_succeeds(cellkeep_executor_begin_put_file, executor, large, NULL);
    unshared_cut_links();
    assert_error(cellkeep_event_error(keep_event(cellkeep_executor_wait(executor))),
                 CELLKEEP_UNAVAILABLE, "putting large did not finish");
    assert_true(lines > 0);
    assert_text(list_folder("work"), "made ");
    WAIT_FOR(!count_processes("/proc/self/fd/3 container"), PATIENCE, "the far end is still there");
    assert_printed(shell(executor, "cat made"), "kept");
}

TEST_ON(BUNDLED, a_place_lost_while_files_come_back_takes_the_blocks_own_variables)
{
    cellkeep_executor *executor = start(SETTINGS("link-timeout=2"));
    const char *code = "import os; os.mkdir('a'); x = open('a/b', 'wb').write(os.urandom(10**8))";
    assert_succeeds(cellkeep_executor_begin_execute, executor, new_block(NULL, code));
    /* Folders come back before their files are asked for. */
    for (int64_t give_up = clock_after(PATIENCE); !*list_folder("work");) {
        REQUIRE(clock_now() < give_up, "the folder did not come back");
        poll(&(struct pollfd){cellkeep_executor_fd(executor), POLLIN}, 1, 10);
        cellkeep_executor_dispatch(executor);
    }
    unshared_cut_links();
    const cellkeep_result *result = await_result(executor);
    assert_ends(result, "ok 0 lost");
    assert_text(json_text_or(fields(result), "effect", ""), "lost");
    assert_has(closing_line(result), "After this block: ");
    assert_lacks(closing_line(result), "Before this block");
    assert_prints(executor, "print('x' in dir())", "False");
}

TEST_ON(COMMAND, what_could_not_go_in_is_not_replaced_by_what_comes_back)
{
    make_folder("work");
    shell_here("mkfifo name");
    const cellkeep_result *result = shell(start(NULL), "echo far > name");
    assert_has(problems(result), "was not copied in: it is a pipe");
    assert_text(list_folder("work"), "name name.local-1 ");
}

TEST_ON(BUNDLED, a_fork_and_its_source_have_one_work_directory)
{
    write_file("work/file", "0");
    cellkeep_executor *source = start(NULL);
    cellkeep_executor *both[] = {source, keep_executor(cellkeep_executor_fork(source, NULL))};
    assert_non_null(both[1]);
    for (int i = 0; i < 6; i++) {
        assert_printed(shell(both[i % 2], format("cat file; printf %d > file", i + 1)),
                       format("%d", i));
        assert_text(read_file("work/file"), format("%d", i + 1));
    }
    begin_until_ready(both[1], "sh", "printf running > file\n" SHELL_READY "sleep 600");
    assert_printed(shell(source, "cat file"), "running");
    cellkeep_executor_stop(source);
    cellkeep_executor_cancel(both[1]);
    assert_text(problems(await_result(both[1])), "[]");
    assert_printed(shell(both[1], "rm file"), "");
    assert_text(list_folder("work"), "ready ");
}

#define SHOW_TREE                                                                                  \
    "find . ! -name 'tmp_code_*' \\( -type f -printf '%p %m ' -exec cat {} ';' -o -printf "        \
    "'%p %y %l\\n' \\) | LC_ALL=C sort"

static const char *random_path(void)
{
    static const char *const names[] = {"a", "b", ".c", "'d \xC3\xA9'"};
    const char *path = RANDOM_ITEM(names);
    for (size_t depth = random_below(3); depth; depth--)
        path = format("%s/%s", path, RANDOM_ITEM(names));
    return path;
}

/* Many of the commands fail, as when a folder is wanted where a file is. */
static const char *random_changes(void)
{
    struct buffer *code = new_buffer();
    buffer_add(code, "{ :; ");
    for (size_t count = random_below(8); count; count--) {
        const char *path = random_path(), *other = random_path();
        const char *const commands[] = {
            format("echo %zu > %s", random_below(10), path),
            format("mkdir -p %s; echo %zu > %s/a", path, random_below(10), path),
            format("mkdir -p %s", path),
            format("rm -rf %s", path),
            format("rm -rf %s; echo file > %s", path, path),
            format("mv -T %s %s", path, other),
            format("[ -f %s ] && chmod 750 %s", path, path),
            format("ln -sT nowhere/x %s", path),
        };
        buffer_printf(code, "%s; ", RANDOM_ITEM(commands));
    }
    return format("%s} 2>/dev/null; ", buffer_text(code));
}

static cellkeep_executor *copied;

static void both_ends_are_alike(void)
{
    for (int round = 0; round < 4; round++) {
        const char *here = random_changes(), *there = random_changes();
        const char *before = shell_here(format("%s%s", here, SHOW_TREE));
        const cellkeep_result *result =
            shell(copied, format("%s; echo --; %s%s", SHOW_TREE, there, SHOW_TREE));
        assert_text(output(result), format("%s--\n%s", before, shell_here(SHOW_TREE)));
        assert_text(problems(result), "[]");
    }
}

TEST_ON(COMMAND, after_any_changes_at_either_end_both_are_alike)
{
    copied = start(NULL);
    for_seeds(8, both_ends_are_alike);
}

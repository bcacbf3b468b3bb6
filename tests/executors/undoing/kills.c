/* Kills in the middle of an undo. */
#include "tests/executors/undoing/undoing.h"

#include <glob.h>
#include <signal.h>

#define FILE_COUNT 1500
#define HARM "for n in range(1500): open(f'{n}', 'w').write('bad'); open(f'new-{n}', 'w')\n1 / 0"

static bool is_undoing(void)
{
    glob_t found;
    bool has_journal = glob(in_scratch("undo/.copies-*/journal"), 0, NULL, &found) == 0;
    globfree(&found);
    return has_journal;
}

static pid_t keeper_of(pid_t client)
{
    const char *children = process_file(client, format("task/%d/children", (int)client));
    for (char *rest; *children; children = rest + 1) {
        pid_t child = (pid_t)strtol(children, &rest, 10);
        if (text_starts(process_file(child, "comm"), "cellkeep-undo"))
            return child;
    }
    return 0;
}

static bool has_state(pid_t pid, const char *states)
{
    const char *end_of_name = strrchr(process_file(pid, "stat"), ')');
    return !end_of_name || strchr(states, end_of_name[2]);
}

/* Lets the keeper run in short bursts, and leaves it stopped with half of its work done. */
static struct child *stop_in_an_undo(pid_t *keeper)
{
    for (int number = 0; number < FILE_COUNT; number++)
        write_file(format("work/%d", number), "good");
    struct child *client = spawn_command(
        SETTINGS("--undo-files", "--undo-dir", in_scratch("undo"), "--atomic", "-c", HARM));
    WAIT_FOR((*keeper = keeper_of(client->pid)), PATIENCE, "no keeper");
    WAIT_FOR(exists("work/new-0"), PATIENCE, "the block did not run");
    for (int64_t give_up = clock_after(PATIENCE);;) {
        size_t mark = keep_mark();
        kill(*keeper, SIGSTOP);
        bool is_half_way = is_undoing() && text_equals(read_file("work/0"), "good");
        keep_release(mark);
        if (is_half_way)
            break;
        REQUIRE(clock_now() < give_up, "the undo was not caught");
        kill(*keeper, SIGCONT);
        usleep(200);
    }
    WAIT_FOR(has_state(*keeper, "T"), PATIENCE, "the keeper did not stop");
    if (!is_undoing()) {
        kill(*keeper, SIGCONT);
        skip(); /* This process was kept waiting for all of the undo. */
    }
    return client;
}

static void check_finished(void)
{
    const char *folder = list_folder("undo");
    /* Past the lists of what is in the folders. */
    while (*folder == '.')
        folder = strchr(folder, ' ') + 1;
    folder = format("undo/%.*s", (int)strcspn(folder, " "), folder);
    assert_lacks(list_folder("undo"), ".copies");
    assert_lacks(list_folder("work"), "new-");
    for (int number = 0; number < FILE_COUNT; number++) {
        assert_text(read_file(format("work/%d", number)), "good");
        assert_text(read_file(format("%s/%d", folder, number)), "bad");
    }
}

TEST_ON(HOST | BUNDLED, the_undo_of_a_client_that_is_killed_is_finished)
{
    pid_t keeper;
    struct child *client = stop_in_an_undo(&keeper);
    kill(client->pid, SIGKILL);
    child_wait(client);
    kill(keeper, SIGCONT);
    WAIT_FOR(has_state(keeper, "Z"), PATIENCE, "the keeper outlives its work");
    check_finished();
}

TEST_ON(HOST | BUNDLED, a_new_keeper_finishes_the_undo_of_one_that_is_killed)
{
    pid_t keeper;
    struct child *client = stop_in_an_undo(&keeper);
    kill(keeper, SIGKILL);
    assert_int_equal(child_wait(client), 1);
    assert_has(read_file(client->log), "The work directory is restored");
    check_finished();
}

TEST_ON(HOST | BUNDLED, the_next_session_finishes_it_if_both_are_killed)
{
    pid_t keeper;
    struct child *client = stop_in_an_undo(&keeper);
    kill(client->pid, SIGKILL);
    child_wait(client);
    kill(keeper, SIGKILL);
    WAIT_FOR(has_state(keeper, "Z"), PATIENCE, "the keeper outlives a kill");
    write_file("work/0", "edited since");
    cellkeep_executor *executor = start(SETTINGS(UNDOING));
    const cellkeep_result *result = run(executor, "pass");
    assert_has(closing_line(result), "was killed, and is now finished");
    assert_has(closing_line(result), in_scratch("undo"));
    cellkeep_executor_stop(executor);
    check_finished();
    assert_has(output_of(ARGV("sh", "-c", "cat \"$0\"/*/0.later-1", in_scratch("undo"))),
               "edited since");
}

TEST_ON(HOST | BUNDLED, a_keeper_that_is_killed_between_blocks_costs_only_named_checkpoints)
{
    write_file("work/input", "first");
    cellkeep_executor *executor = start(SETTINGS(UNDOING));
    query(executor, CELLKEEP_QUERY_CHECKPOINT, "start");
    assert_runs(executor, "open('input', 'w').write('second')");
    pid_t keeper = keeper_of(getpid());
    assert_true(keeper > 0);
    kill(keeper, SIGKILL);
    WAIT_FOR(has_state(keeper, "Z"), PATIENCE, "the keeper outlives a kill");
    run_and_fail(executor, "import os; os.remove('input')");
    json_t *answer = query(executor, CELLKEEP_QUERY_ROLLBACK, "start");
    assert_has(json_text_or(answer, "note", ""), "there are no copies from then");
    assert_json(json_object_get(answer, "not_restored"), "['the work directory']");
    assert_text(read_file("work/input"), "second");
}

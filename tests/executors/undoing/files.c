/* What an undo puts back, what it keeps, and what it says. */
#include "tests/executors/undoing/undoing.h"

#define WRITE(path, text) "with open('" path "', 'w') as f: f.write('" text "')\n"

TEST_ON(BUNDLED, without_the_option_files_stay)
{
    write_file("work/input", "good");
    const cellkeep_result *result = run_and_fail(start(NULL), WRITE("input", "bad"));
    assert_has(closing_line(result), "files are not");
    assert_text(read_file("work/input"), "bad");
    assert_null(json_object_get(fields(result), "file_undo"));
}

TEST(a_failure_is_undone_and_what_it_wrote_outlives_the_session)
{
    write_file("work/input", "good");
    write_file("work/.hidden/head", "head");
    write_file("work/old", "old");
    cellkeep_executor *executor = start(SETTINGS(UNDOING));
    const cellkeep_result *result = run_and_fail(
        executor, "import os, shutil; shutil.rmtree('.hidden'); os.rename('old', 'new')\n" WRITE(
                      "input", "bad") "os.mkdir('.cache')\n" WRITE(".cache/made", "made"));
    assert_has(closing_line(result), "The work directory is restored: 4 put back, 3 removed.");
    assert_lacks(closing_line(result), "files are not");
    assert_json(undo_member(fields(result), "put_back"),
                "['.hidden', '.hidden/head', 'input', 'old']");
    assert_json(undo_member(fields(result), "removed"), "['.cache', '.cache/made', 'new']");
    assert_json(json_object_get(fields(result), "changed_files"), "[]");
    assert_json(json_object_get(fields(result), "deleted_files"), "[]");
    assert_text(json_text_or(fields(result), "effect", ""), profile_has(STOCK) ? "lost" : "undone");
    assert_prints(executor, "print(open('input').read(), open('.hidden/head').read())",
                  "good head");
    cellkeep_executor_stop(executor);
    assert_text(list_folder("work"), ".hidden input old ");
    assert_text(kept(fields(result), "input"), "bad");
    assert_text(kept(fields(result), ".cache/made"), "made");
    assert_lacks(list_folder("undo"), ".copies");
}

TEST(an_error_that_is_not_atomic_keeps_its_files)
{
    cellkeep_executor *executor = start(SETTINGS(UNDOING));
    const cellkeep_result *result = run(executor, WRITE("made", "made") "1 / 0");
    assert_json(json_object_get(fields(result), "file_undo"), "null");
    assert_has(closing_line(run(executor, CRASH)), "The work directory had not changed.");
    assert_text(read_file("work/made"), "made");
}

TEST(a_shell_block_that_is_killed_is_undone)
{
    write_file("work/input", "good");
    cellkeep_executor *executor = start(SETTINGS(UNDOING));
    const cellkeep_result *result = run_in(executor, "sh", "echo bad > input; kill -9 $$");
    assert_ends(result, format("died 137 %s", kept_state()));
    assert_text(json_text_or(fields(result), "effect", ""), "undone");
    assert_text(read_file("work/input"), "good");
}

TEST(the_processes_of_an_undone_block_write_no_more)
{
    cellkeep_executor *executor = start(SETTINGS(UNDOING));
    run_and_fail(executor, "import os, subprocess, time\n"
                           "subprocess.Popen('while :; do echo 703 >> log; done', shell=True)\n"
                           "while not os.path.exists('log'): time.sleep(0.01)");
    assert_prints(executor, "import os; print(os.path.exists('log'))", "False");
    assert_int_equal(count_processes("echo 703"), 0);
    assert_false(exists("work/log"));
}

TEST(nor_do_those_of_an_undone_shell_block)
{
    cellkeep_executor *executor = start(SETTINGS(UNDOING));
    const char *script = "sh -c 'while :; do echo 704 >> log; done' >/dev/null 2>&1 &\n"
                         "until [ -e log ]; do sleep 0.01; done\n";
    if (profile_has(STOCK))
        run_in(executor, "sh", format("%skill -9 $$", script));
    else
        run_atomic_in(executor, "sh", format("%sfalse", script));
    assert_int_equal(count_processes("echo 704"), 0);
    assert_false(exists("work/log"));
}

TEST_ON(BUNDLED, a_block_that_is_killed_for_time_is_undone)
{
    write_file("work/input", "good");
    cellkeep_executor *executor = start(SETTINGS(UNDOING, "grace=0.2"));
    begin_until_ready(executor, NULL, IGNORE_INTERRUPTS WRITE("input", "bad") READY SLEEP);
    cellkeep_executor_cancel(executor);
    assert_ends(await_result(executor), "cancelled 125 restored");
    assert_text(list_folder("work"), "input ");
    assert_text(read_file("work/input"), "good");
}

TEST(an_edit_between_blocks_is_not_the_next_blocks)
{
    write_file("work/notes", "first");
    cellkeep_executor *executor = start(SETTINGS(UNDOING));
    assert_runs(executor, "pass");
    write_file("work/notes", "edited");
    run_and_fail(executor, WRITE("notes", "bad"));
    assert_text(read_file("work/notes"), "edited");
}

TEST_ON(BUNDLED, a_rollback_leaves_the_users_own_edit)
{
    write_file("work/notes", "first");
    cellkeep_executor *executor = start(SETTINGS(UNDOING));
    query(executor, CELLKEEP_QUERY_CHECKPOINT, "start");
    for (int round = 0; round < 2; round++) {
        assert_runs(executor, WRITE("made", "made"));
        write_file("work/notes", format("edit %d", round));
        write_file("work/mine", "mine");
        json_t *answer = query(executor, CELLKEEP_QUERY_ROLLBACK, "start");
        assert_text(list_folder("work"), "mine notes ");
        assert_text(read_file("work/notes"), format("edit %d", round));
        assert_json(undo_member(answer, "spared"), "['mine', 'notes']");
        assert_has(json_text_or(answer, "note", ""), "are not undone: \"mine\", \"notes\".");
        assert_text(kept(answer, "made"), "made");
    }
    assert_runs(executor, WRITE("notes", "bad"));
    query(executor, CELLKEEP_QUERY_ROLLBACK, "start");
    assert_text(read_file("work/notes"), "edit 1");
}

TEST(no_link_leads_an_undo_out_of_the_work_directory)
{
    if (!profile_shares_folders())
        skip();
    write_file("outside/file", "outside");
    write_file("outside/other", "outside");
    write_file("work/folder/file", "inside");
    write_file("work/file", "inside");
    json_t *outside = tree_here("outside", true);
    cellkeep_executor *executor = start(SETTINGS(UNDOING));
    json_t *inside = tree_here("work", true);
    run_and_fail(executor, format("import os, shutil; shutil.rmtree('folder'); os.remove('file')\n"
                                  "for name in 'folder', 'new': os.symlink('%1$s', name)\n"
                                  "os.symlink('%1$s/other', 'file')",
                                  in_scratch("outside")));
    assert_same_tree(tree_here("work", true), inside);
    assert_same_tree(tree_here("outside", true), outside);
}

TEST_ON(HOST, nor_does_a_hard_link_or_a_link_in_its_own_place)
{
    write_file("outside/file", "outside");
    write_file("work/file", "inside");
    json_t *outside = tree_here("outside", true);
    cellkeep_executor *executor = start(SETTINGS(UNDOING));
    run_and_fail(executor, "import os; os.remove('file'); os.link('../outside/file', 'file')");
    assert_text(read_file("work/file"), "inside");
    const cellkeep_result *result = run_and_fail(
        executor, "import os; os.rename('../work', '../moved'); os.symlink('outside', '../work')");
    assert_has(closing_line(result), "Not put back: the whole work directory (a link");
    assert_same_tree(tree_here("outside", true), outside);
}

TEST_ON(HOST, a_work_directory_that_is_removed_comes_back)
{
    write_file("work/deep/file", "good");
    cellkeep_executor *executor = start(SETTINGS(UNDOING));
    run_and_fail(executor, "import os, shutil; shutil.rmtree(os.getcwd())");
    assert_prints(executor, "print(open('deep/file').read())", "good");
}

TEST(a_folder_that_is_closed_is_opened_again)
{
    write_file("work/folder/file", "good");
    cellkeep_executor *executor = start(SETTINGS(UNDOING));
    run_and_fail(executor, WRITE("folder/file", "bad") "import os; os.chmod('folder/file', 0)\n"
                                                       "os.chmod('folder', 0); os.chmod('.', 0)");
    assert_prints(executor,
                  "import os; print(open('folder/file').read(), os.stat('.').st_mode & 0o700)",
                  "good 448");
}

TEST(more_changes_than_events_can_hold_are_all_undone)
{
    cellkeep_executor *executor = start(SETTINGS(UNDOING));
    assert_runs(executor, WRITE("input", "good"));
    run_and_fail(executor, "import os\n"
                           "most = int(open('/proc/sys/fs/inotify/max_queued_events').read())\n"
                           "for n in range(most // 4 + 1): os.mkdir('a'); os.rename('a', 'b'); "
                           "os.rmdir('b')\n" WRITE("input", "bad") WRITE("made", "made"));
    assert_text(list_folder("work"), "input ");
    assert_text(read_file("work/input"), "good");
}

/* The budget is for real copies, and a reflink is none. */
static void require_no_reflinks(void)
{
    write_file("probe", "probe");
    const char *answer = output_of(
        ARGV("sh", "-c", "cp --reflink=always \"$0\" \"$0.copy\"; echo $?", in_scratch("probe")));
    if (text_equals(answer, "0\n"))
        skip();
}

TEST(what_is_over_the_budget_is_said_before_it_matters)
{
    require_no_reflinks();
    write_file("work/small", "good");
    cellkeep_executor *executor = start(SETTINGS(UNDOING, "undo-budget=100k"));
    const cellkeep_result *result = run(executor, "open('large', 'wb').write(b'x' * 200000)");
    assert_has(closing_line(result), "an undo cannot put back large (over --undo-budget).");
    result = run(executor, "pass");
    assert_text(output(result), "");
    assert_text(json_text_or(fields(result), "files_unprotected", ""),
                "large (over --undo-budget)");

    result = run_and_fail(executor, WRITE("small", "bad") "import os; os.rename('large', 'moved')");
    assert_has(closing_line(result), "partly restored");
    assert_json(undo_member(fields(result), "left"), "['large', 'moved']");
    assert_json(json_object_get(fields(result), "changed_files"), "['moved']");
    assert_text(list_folder("work"), "moved small ");
    assert_text(read_file("work/small"), "good");
    assert_has(closing_line(run(executor, "import os; os.remove('moved')")), "all files again");
}

TEST_ON(BUNDLED, a_strict_block_is_refused_beside_a_file_with_no_copy)
{
    require_no_reflinks();
    write_file("work/large", repeat("x", 200000));
    cellkeep_executor *executor = start(SETTINGS(UNDOING, "undo-budget=100k", "strict-atomic"));
    const cellkeep_result *result = run(executor, WRITE("large", "bad"));
    assert_text(cellkeep_result_error_name(result), "Unprotected");
    assert_text(json_text_or(fields(result), "effect", ""), "not-run");
    assert_int_equal(strlen(read_file("work/large")), 200000);
}

TEST(the_budget_is_freed_as_files_change)
{
    cellkeep_executor *executor = start(SETTINGS(UNDOING, "undo-budget=100k"));
    for (int round = 0; round < 4; round++)
        assert_prints(executor, format("n = open('data', 'w').write('%d' * 80000)", round), "");
}

TEST_ON(HOST, an_undo_folder_inside_the_work_directory_is_refused)
{
    assert_error(failed_start(SETTINGS("undo-files", format("undo-dir=%s", in_scratch("work/u")))),
                 CELLKEEP_INVALID, "inside the work directory");
}

TEST_ON(BUNDLED, a_fork_has_its_own_files)
{
    write_file("work/.folder/input", "source");
    cellkeep_executor *source = start(SETTINGS(UNDOING));
    assert_runs(source, "import os; log = open('log', 'w'); log.write('both '); log.flush()\n"
                        "os.chdir('.folder')");
    cellkeep_error **error = new_error();
    cellkeep_executor *fork = keep_executor(cellkeep_executor_fork(source, error));
    REQUIRE(fork, "%s", cellkeep_error_message(*error));
    const char *folder = format("%s", cellkeep_executor_work_dir(fork));
    assert_text(read_file(format("%s/.folder/input", folder)), "source");

    assert_runs(fork, WRITE("input", "fork") "log.write('fork'); log.flush()");
    assert_runs(source, "log.write('source'); log.flush()");
    run_and_fail(fork, "os.remove('input')");
    assert_text(read_file(format("%s/.folder/input", folder)), "fork");
    assert_text(read_file(format("%s/log", folder)), "both fork");
    assert_text(read_file("work/.folder/input"), "source");
    assert_text(read_file("work/log"), "both source");

    cellkeep_executor *second = keep_executor(cellkeep_executor_fork(fork, error));
    REQUIRE(second, "%s", cellkeep_error_message(*error));
    cellkeep_executor_stop(fork);
    assert_false(exists(format("%s/log", folder)));
    assert_prints(second, "print(open('input').read())", "fork");
}

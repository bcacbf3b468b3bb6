/* What a result holds. */
#include "tests/harness/session.h"

TEST(output_is_plain_valid_text_as_a_terminal_would_leave_it)
{
    cellkeep_executor *executor = start(NULL);
    assert_text(output(run(executor, "for c in 'abc': print(c, end='', flush=True)")), "abc");
    assert_prints(
        executor,
        "for i in range(100): print(f'\\r\\x1b[2K\\x1b[32m{i}%\\x1b[0m', end='', flush=True)",
        "99%");
    assert_prints(executor, "import sys; print('warned', file=sys.stderr)", "warned");
    assert_printed(run_in(executor, "sh", "printf 'p\\377q\\346'"),
                   "p" REPLACEMENT_CHARACTER "q" REPLACEMENT_CHARACTER);
    assert_printed(run_in(executor, "sh", "printf '\\346\\274'; sleep 0.1; printf '\\242'"), "漢");

    static const char odd[] = "a\0b é 漢 🙂\n";
    size_t size;
    const char *text = cellkeep_result_output(run(executor, "print('a\\0b é 漢 🙂')"), &size);
    assert_int_equal(size, sizeof odd - 1);
    assert_memory_equal(text, odd, size);
    text = cellkeep_result_output(run(executor, "print('x' + chr(0xdc90) + 'y')"), &size);
    assert_null(text_find_invalid(text, size));
    assert_prints(executor, "print('fine')", "fine");
}

TEST(a_burst_loses_nothing)
{
    cellkeep_executor *executor = start(SETTINGS("max-output=0"));
    assert_prints(executor, "for i in range(2000): print(i % 10, end='', flush=True)",
                  repeat("0123456789", 200));
    assert_prints(executor, "print('漢' * 10 ** 6)", repeat("漢", 1000000));
}

TEST(threads_and_forked_children_lose_and_repeat_nothing)
{
    cellkeep_executor *executor = start(SETTINGS("max-output=0"));
    const cellkeep_result *result =
        run(executor, "import os, sys, threading, time, warnings\n"
                      "warnings.filterwarnings('ignore', '.*multi-threaded')\n"
                      "def write(letter):\n"
                      "    for _ in range(20000): sys.stdout.write(letter * 20)\n"
                      "threads = [threading.Thread(target=write, args=c) for c in 'ab']\n"
                      "for t in threads: t.start()\n"
                      "write('c')\n"
                      "for t in threads: t.join()\n"
                      "sys.stdout.write('d')\n"
                      "if not os.fork():\n"
                      "    print('e', flush=True); time.sleep(0.5); os._exit(0)\n"
                      "_ = os.wait()");
    size_t counts[5] = {0};
    for (const char *letter = output(result); *letter; letter++)
        if (*letter >= 'a' && *letter <= 'e')
            counts[*letter - 'a']++;
    assert_text(
        format("%zu %zu %zu %zu %zu", counts[0], counts[1], counts[2], counts[3], counts[4]),
        "400000 400000 400000 1 1");
}

/* Small messages first, and then more large ones than the client queues. */
TEST(a_flood_after_any_number_of_small_blocks_arrives_whole)
{
    cellkeep_executor *executor = start(SETTINGS("timeout=60"));
    for (int blocks = 1; blocks < 4; blocks++) {
        for (int i = 0; i < blocks; i++)
            assert_runs(executor, "1");
        const cellkeep_result *result = run(executor, "for _ in range(20000): print('z' * 999)");
        assert_printed(result, NULL);
        assert_has(output(result), "[19967232 bytes left out");
    }
}

/* In a flood of gigabytes, that thread gets as far ahead of itself as it does here at once. */
TEST_ON(STOCK, the_kernels_sending_thread_never_waits_for_itself)
{
    assert_prints(start(SETTINGS("timeout=60")),
                  "import threading; sent = threading.Event()\n"
                  "def send():\n"
                  "    for _ in range(2500): print('z', end='', flush=True)\n"
                  "    sent.set()\n"
                  "get_ipython().kernel.iopub_thread.schedule(send); sent.wait(); print()",
                  repeat("z", 2500));
}

TEST(past_the_cap_head_and_tail_stay_and_a_file_has_the_rest)
{
    const cellkeep_result *result = run(start(NULL), "print('HEAD' + 'z' * 10 ** 6 + 'TAIL')");
    assert_true(cellkeep_result_truncated(result));
    assert_true(text_starts(output(result), "HEAD") && text_ends(output(result), "TAIL\n"));
    assert_in_range(strlen(output(result)), 32 * KIB, 33 * KIB);
    assert_has(output(result), format("%zu bytes left out", 1000009 - 32 * KIB));
    const char *name = list_folder("out");
    const char *path = format("%s/%.*s", in_scratch("out"), (int)strlen(name) - 1, name);
    assert_has(output(result), path);
    assert_text(read_file(path), format("HEAD%sTAIL\n", repeat("z", 1000000)));
}

static void record(cellkeep_event *event, void *log)
{
    static const char *const names[] = {
        [CELLKEEP_EVENT_STDOUT] = "",       [CELLKEEP_EVENT_STDERR] = "!",
        [CELLKEEP_EVENT_DISPLAY] = "show:", [CELLKEEP_EVENT_UPDATE] = "update:",
        [CELLKEEP_EVENT_CLEAR] = "clear;",  [CELLKEEP_EVENT_ERROR] = "error:",
        [CELLKEEP_EVENT_NOTE] = "note:"};
    buffer_printf(log, "%s%s", names[cellkeep_event_get_type(event)],
                  cellkeep_event_text(event, NULL));
    write_file(format("work/seen-%s", cellkeep_event_text(event, NULL)), "");
}

TEST(output_streams_while_the_block_runs)
{
    cellkeep_executor *executor = start(NULL);
    struct buffer *log = new_buffer();
    cellkeep_executor_set_handler(executor, record, log);
    assert_prints(executor,
                  "import os, sys, time\n"
                  "for word, stream in ('a', sys.stdout), ('b', sys.stderr), ('c', sys.stdout):\n"
                  "    stream.write(word)\n"
                  "    while not os.path.exists('seen-' + word): time.sleep(0.01)",
                  "abc");
    assert_text(buffer_text(log), "a!bc");
}

TEST_ON(KERNEL, values_and_displays_come_in_order_with_updates_and_clears_applied)
{
    cellkeep_executor *executor = start(NULL);
    assert_prints(executor, "print('one'); display(2); print('three'); 2 + 2", "one\n2\nthree\n4");
    assert_has(output(run(executor, "len?")), "number of items");
    const cellkeep_result *result = run(
        executor, "display({'application/json': {'n': 10 ** 30}, 'text/plain': 'big'}, raw=True)");
    assert_printed(result, "big");
    assert_has(keep(cellkeep_result_to_json(result), free), format("{\"n\":1%s}", repeat("0", 30)));

    struct buffer *log = new_buffer();
    cellkeep_executor_set_handler(executor, record, log);
    assert_prints(executor, "display(111, display_id=True).update(222)", "222");
    assert_text(buffer_text(log), "show:111update:222");
    assert_prints(executor,
                  "from IPython.display import clear_output\n"
                  "print('old'); clear_output(); print('new'); clear_output(wait=True)",
                  "new");
    assert_has(buffer_text(log), "clear;");
}

TEST(output_of_a_subprocess_comes_once)
{
    /* A stock kernel passes it through a thread, which can miss the end of the block. */
    const char *pause = profile_has(STOCK) ? "import time; time.sleep(1)" : "";
    assert_prints(start(NULL), format("import os; _ = os.system('echo native')\n%s", pause),
                  "native");
}

TEST_ON(KERNEL, a_plot_becomes_a_file_in_the_cache_that_outlasts_the_executor)
{
    cellkeep_executor *executor = start(SETTINGS("output-dir"));
    const cellkeep_result *result =
        run(executor, "import matplotlib.pyplot as plt\nplt.plot([3, 1]); plt.show()");
    cellkeep_executor_stop(executor);
    assert_ends(result, "ok 0 kept");
    const char *path = cellkeep_result_file(result, 0);
    assert_has(path, in_scratch("cache/"));
    assert_true(text_ends(path, ".png") && text_starts(read_file(path), "\x89PNG"));
    assert_null(cellkeep_result_file(result, 1));
    assert_has(output(result), path);
    assert_lacks(output(result), "iVBOR");
    assert_has(keep(cellkeep_result_to_json(result), free), "\"image/png\":\"iVBOR");
}

TEST(a_traceback_is_short_unless_asked_for_in_full)
{
    const char *code = "import json\ndef mine(): json.loads('{')\nmine()";
    const char *brief = output(run(start(NULL), code));
    assert_has(brief, "mine()");
    assert_has(brief, "raw_decode");
    assert_has(brief, "JSONDecodeError");
    assert_lacks(brief, "_default_decoder");
    assert_has(output(run(start(SETTINGS("traceback=full")), code)), "_default_decoder");
}

TEST(written_files_are_reported)
{
    write_file("work/old.txt", "1");
    write_file("work/helper.py", "v = 3");
    cellkeep_executor *executor = start(SETTINGS(format("output-dir=%s", in_scratch("work"))));
    const cellkeep_result *result =
        run(executor, "import helper, os; os.mkdir('d'); os.mkdir('.hidden')\n"
                      "for name in 'd/r.csv', '.hidden/x', 'old.txt': open(name, 'w').close()\n"
                      "print('z' * 50000)");
    assert_json(json_object_get(fields(result), "changed_files"), "['d/r.csv', 'old.txt']");
    assert_true(cellkeep_result_changed_files_complete(result));
    assert_null(cellkeep_result_changed_file(run(executor, "pass"), 0));
    assert_text(cellkeep_result_changed_file(run_in(executor, "sh", "echo > s.txt"), 0), "s.txt");
}

TEST(the_json_always_has_every_field_and_can_be_read_back)
{
    cellkeep_executor *executor = start(NULL);
    const cellkeep_result *results[] = {run(executor, "print(1)"), run(executor, "1 / 0"),
                                        run_in(executor, "cobol", ""), run(executor, CRASH)};
    for (size_t i = 0; i < COUNT(results); i++) {
        json_error_t problem;
        REQUIRE(json_unpack_ex(fields(results[i]), &problem, JSON_VALIDATE_ONLY,
                               "{si ss ss si ss ss sb s[] s[] so s[] sF}", "index", "language",
                               "status", "exit_code", "state", "output", "truncated", "files",
                               "changed_files", "error", "outputs", "duration_ms") == 0,
                "%s", problem.text);
        const char *text = keep(cellkeep_result_to_json(results[i]), free);
        assert_lacks(text, "\n");
        const cellkeep_result *copy =
            keep_result(cellkeep_result_from_json(text, strlen(text), NULL));
        assert_text(keep(cellkeep_result_to_json(copy), free), text);
    }
    assert_json(json_object_get(fields(results[0]), "outputs"),
                "[{'output_type': 'stream', 'name': 'stdout', 'text': '1\\n'}]");
}

/* A sanitizer's own memory would be all that this measured. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST(the_client_stays_small_however_much_is_printed)
{
    struct child *client = spawn_command(
        SETTINGS("--json", "-c", "x = 1", "-c", "print('hello')", "-c",
                 READY "import os, time\nwhile not os.path.exists('go'): time.sleep(0.01)", "-c",
                 "for _ in range(1000): print('z' * 10 ** 5, flush=True)", "-c",
                 "open('end', 'w'); " SLEEP));
    WAIT_FOR(exists("work/ready"), PATIENCE, "%s", read_file(client->log));
    /* For Docker it also maps libcurl, and the many libraries behind that. */
    assert_in_range(process_memory(client->pid, "VmHWM"), 0,
                    (profile_has(DOCKER) || profile_has(KUBERNETES) ? 20 : 10) * MIB);
    write_file("work/go", "");
    WAIT_FOR(exists("work/end"), PATIENCE, "%s", excerpt(read_file(client->log)));
    assert_in_range(process_memory(client->pid, "VmHWM"), 0, 40 * MIB);
}
#endif

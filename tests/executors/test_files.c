/* Putting, getting and listing files, which work alike in every place. */
#include "tests/harness/session.h"

#include <poll.h>
#include <sys/stat.h>

#define assert_refused(call, part, ...)                                                            \
    do {                                                                                           \
        cellkeep_error **error_ = new_error();                                                     \
        call(__VA_ARGS__, error_);                                                                 \
        assert_error(*error_, CELLKEEP_INVALID, part);                                             \
    } while (0)

/* Each file as "path:type:size ". */
static const char *listed(cellkeep_executor *executor, const char *path)
{
    cellkeep_error **error = new_error();
    const char *text = keep(cellkeep_executor_list_files(executor, path, error), free);
    REQUIRE(text, "%s", cellkeep_error_message(*error));
    json_t *answer = keep_json(json_loads(text, 0, NULL)), *file;
    assert_json(json_object_get(answer, "complete"), "true");
    struct buffer *list = new_buffer();
    size_t i;
    json_array_foreach(json_object_get(answer, "files"), i, file)
        buffer_printf(list, "%s:%s:%lld ", json_text_or(file, "path", ""),
                      json_text_or(file, "type", ""),
                      json_integer_value(json_object_get(file, "size")));
    return buffer_text(list);
}

static const char *make_large(const char *path, size_t size)
{
    path = write_file(path, "start");
    assert_int_equal(truncate(path, (off_t)size), 0);
    return path;
}

TEST(files_go_in_and_out_whole_and_are_listed)
{
    assert_int_equal(cellkeep_executor_put_file(create(NULL), "a", "a", NULL),
                     CELLKEEP_NOT_STARTED);
    cellkeep_executor *executor = start(NULL);
    const char *content = repeat("0123456789é", 1000000);
    assert_succeeds(cellkeep_executor_put_file, executor, write_file("big", content),
                    "./d//it's é");
    assert_succeeds(cellkeep_executor_put_file, executor, write_file("empty", ""), NULL);
    assert_succeeds(cellkeep_executor_put_file, executor, write_program("tool", "echo ran"), NULL);
    const cellkeep_result *result =
        run_in(executor, "sh", "./tool; mv d/* copy; rm empty; mkdir .git; echo > .git/x");
    assert_printed(result, "ran");
    assert_json(json_object_get(fields(result), "changed_files"), "['copy']");
    assert_text(cellkeep_result_deleted_file(result, 0), "d/it's é");
    assert_text(cellkeep_result_deleted_file(result, 1), "empty");
    assert_null(cellkeep_result_deleted_file(result, 2));

    assert_succeeds(cellkeep_executor_get_file, executor, "copy", write_file("back/copy", "old"));
    assert_true(text_equals(read_file("back/copy"), content));
    assert_text(listed(executor, NULL), ".git:folder:0 copy:file:12000000 d:folder:0 tool:file:8 ");
    assert_text(listed(executor, in_scratch("work/.git")), ".git/x:file:1 ");
}

TEST(no_path_or_link_leads_out_of_the_work_directory)
{
    const char *secret = write_file("outside/secret", "secret"), *got = in_scratch("got");
    const char *mine = write_file("mine", "mine");
    cellkeep_executor *executor = start(NULL);
    assert_printed(run_in(executor, "sh",
                          format("ln -s %s link; ln -s %s up; mkfifo pipe; mkdir d", secret,
                                 in_scratch("outside"))),
                   "");
    const char *const paths[][2] = {
        {"link", "is a link"},  {"up/secret", "or a link"},
        {secret, "not inside"}, {"d/../../outside/secret", "not inside"},
        {"pipe", "a pipe"},     {"d", "is a folder"},
        {".", "names no file"}};
    for (size_t i = 0; i < COUNT(paths); i++) {
        test_context("%s", paths[i][0]);
        assert_refused(cellkeep_executor_get_file, paths[i][1], executor, paths[i][0], got);
        assert_refused(cellkeep_executor_put_file, paths[i][1], executor, mine, paths[i][0]);
    }
    assert_refused(cellkeep_executor_get_file, "No such file", executor, "missing", got);
    assert_refused(cellkeep_executor_put_file, "No such file", executor, got, "missing");
    assert_refused(cellkeep_executor_list_files, "or a link", executor, "up/secret");
    assert_text(listed(executor, NULL), "d:folder:0 link:link:0 pipe:other:0 up:link:0 ");
    assert_text(read_file(secret), "secret");
    assert_false(exists(got));
}

/* A put over the stream only reads, and a get only writes. */
static size_t bytes_moved(void)
{
    const char *counts = process_file(getpid(), "io");
    return strtoul(strstr(counts, "rchar:") + strlen("rchar:"), NULL, 10) +
           strtoul(strstr(counts, "wchar:") + strlen("wchar:"), NULL, 10);
}

static void cancel_midway(cellkeep_executor *executor)
{
    for (size_t enough = bytes_moved() + 4 * MIB; bytes_moved() < enough;)
        if (poll(&(struct pollfd){cellkeep_executor_fd(executor), POLLIN}, 1, 1) > 0)
            cellkeep_executor_dispatch(executor);
    cellkeep_executor_cancel(executor);
    assert_error(cellkeep_event_error(keep_event(cellkeep_executor_wait(executor))),
                 CELLKEEP_CANCELLED, "cancelled");
}

TEST(a_cancelled_transfer_leaves_what_was_there_at_both_ends)
{
    write_file("work/old", "old");
    cellkeep_executor *executor = start(NULL);
    const char *large = make_large("large", GIB);
    assert_succeeds(cellkeep_executor_begin_put_file, executor, large, "old");
    cancel_midway(executor);
    assert_succeeds(cellkeep_executor_begin_put_file, executor, large, "folder/new");
    cancel_midway(executor);
    assert_text(listed(executor, NULL), "old:file:3 ");
    assert_text(list_folder("work"), "old ");

    /* Too large to be copied back unasked. */
    run_in(executor, "sh", "truncate -s 5G large");
    assert_succeeds(cellkeep_executor_begin_get_file, executor, "large",
                    write_file("back/file", "old"));
    cancel_midway(executor);
    assert_text(list_folder("back"), "file ");
    assert_text(read_file("back/file"), "old");
    assert_succeeds(cellkeep_executor_begin_get_file, executor, "large", in_scratch("back/new"));
    cellkeep_executor_stop(executor);
    assert_text(list_folder("back"), "file ");
}

/* A sanitizer's own memory would be all that this measured. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST_ON(COMMAND, memory_does_not_grow_with_the_file)
{
    cellkeep_executor *executor = start(NULL);
    write_file("/proc/self/clear_refs", "5");
    size_t before = process_memory(getpid(), "VmHWM");
    assert_succeeds(cellkeep_executor_put_file, executor, make_large("large", 100 * MIB), NULL);
    assert_succeeds(cellkeep_executor_get_file, executor, "large", in_scratch("back"));
    assert_in_range(process_memory(getpid(), "VmHWM"), 0, before + 30 * MIB);
    output_of(ARGV("cmp", in_scratch("large"), in_scratch("back")));
}
#endif

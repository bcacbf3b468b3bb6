/* Setting and getting values, which work alike in every place and in both Python kernels. */
#include "tests/harness/session.h"

#include <poll.h>

#define PYTHON_KERNEL (PYTHON | KERNEL)
#define LARGE_SIZE (24 * MIB)

static void set(cellkeep_executor *executor, const char *name, const char *json)
{
    assert_succeeds(cellkeep_executor_set_value, executor, name, json, strlen(json));
}

static const char *get_sized(cellkeep_executor *executor, const char *expression, size_t *size)
{
    cellkeep_error **error = new_error();
    const char *value = keep(cellkeep_executor_get_value(executor, expression, size, error), free);
    REQUIRE(value, "%s", cellkeep_error_message(*error));
    return value;
}

static const char *get(cellkeep_executor *executor, const char *expression)
{
    return get_sized(executor, expression, NULL);
}

static const cellkeep_error *failed_set(cellkeep_executor *executor, const char *name,
                                        const char *json)
{
    cellkeep_error **error = new_error();
    cellkeep_executor_set_value(executor, name, json, strlen(json), error);
    return *error;
}

static const cellkeep_error *failed_get(cellkeep_executor *executor, const char *expression)
{
    cellkeep_error **error = new_error();
    assert_null(cellkeep_executor_get_value(executor, expression, NULL, error));
    return *error;
}

static const cellkeep_error *await_error(cellkeep_executor *executor)
{
    return cellkeep_event_error(keep_event(cellkeep_executor_wait(executor)));
}

/* Bytes that count up, as docs/internals/formats.md lays a value out. */
static struct buffer *large_value(void)
{
    struct buffer *value = new_buffer();
    buffer_printf(value, "{\"$cellkeep\":\"bytes\",\"at\":0,\"size\":%zu}", LARGE_SIZE);
    char *rest = buffer_reserve(value, 64 + LARGE_SIZE);
    size_t padding = 64 - value->size;
    for (size_t i = 0; i < padding + LARGE_SIZE; i++)
        rest[i] = (char)(i < padding ? 0 : (i - padding) % 251);
    buffer_resize(value, 64 + LARGE_SIZE);
    return value;
}

TEST_ON(PYTHON_KERNEL, plain_values_are_plain_json_and_leave_no_trace)
{
    cellkeep_executor *executor = start(NULL);
    assert_runs(executor, "exec = bytes = json = 7; before = set(globals())");
    set(executor, "größe", "{\"a\": [1, 2.5, null, \"é\"]}\n");
    assert_text(get(executor, " print('unseen') or größe"), "{\"a\":[1,2.5,null,\"é\"]}");
    assert_prints(executor,
                  "print(sorted(n for n in set(globals()) - before if n[0] != '_'), len(In))",
                  "['before', 'größe'] 3");
}

TEST_ON(PYTHON_KERNEL, a_large_value_goes_in_and_comes_out)
{
    cellkeep_executor *executor = start(NULL);
    struct buffer *value = large_value();
    assert_succeeds(cellkeep_executor_set_value, executor, "data", value->data, value->size);
    assert_prints(executor, "print(len(data) >> 20, data[250], data[252])", "24 250 1");
    size_t size;
    const char *back = get_sized(executor, "data", &size);
    assert_int_equal(size, value->size);
    assert_true(memcmp(back, value->data, size) == 0);
}

TEST_ON(PYTHON_KERNEL, a_refusal_says_why_and_changes_nothing)
{
    assert_error(failed_get(create(NULL), "1"), CELLKEEP_NOT_STARTED, "start");
    cellkeep_executor *executor = start(NULL);
    set(executor, "x", "1");
    assert_error(failed_set(executor, "x", "{oops"), CELLKEEP_INVALID, "not valid JSON");
    assert_error(failed_set(executor, "x", ""), CELLKEEP_INVALID, "empty");
    assert_error(failed_set(executor, "x = 2; y", "3"), CELLKEEP_INVALID, "name of a variable");
    assert_error(failed_set(executor, "class", "3"), CELLKEEP_INVALID, "name of a variable");
    assert_error(failed_get(executor, "y"), CELLKEEP_INVALID, "NameError: name 'y'");
    assert_error(failed_get(executor, "exit(3)"), CELLKEEP_INVALID, "SystemExit");
    assert_error(failed_get(executor, "[open]"), CELLKEEP_INVALID, "a value of type");
    assert_error(failed_get(executor, "\xff"), CELLKEEP_INVALID, "not UTF-8");
    assert_error(failed_get(executor, "[bytes(1 << 20)] * 2049"), CELLKEEP_INVALID, "2049 MiB");
    cellkeep_error **error = new_error();
    cellkeep_executor_set_value(executor, "x", "2", CELLKEEP_MAX_VALUE_SIZE + 1, error);
    assert_error(*error, CELLKEEP_INVALID, "may take 2048 MiB");
    assert_prints(executor, "print(x)", "1");
}

TEST_ON(COMMAND, a_command_executor_has_no_values)
{
    assert_error(failed_get(start(NULL), "1"), CELLKEEP_UNSUPPORTED, "need a Python kernel");
}

TEST_ON(BUNDLED, a_value_survives_a_crash_in_the_next_block_and_is_forked)
{
    cellkeep_executor *executor = start(NULL);
    set(executor, "x", "[1]");
    assert_ends(run(executor, "x.append(2)\n" CRASH), "died 139 restored");
    cellkeep_executor *fork = keep_executor(cellkeep_executor_fork(executor, NULL));
    set(fork, "y", "2");
    assert_text(get(fork, "x + [y]"), "[1,2]");
    assert_text(get(executor, "x, 'y' in globals()"),
                "{\"$cellkeep\":\"tuple\",\"value\":[[1],false]}");
}

TEST_ON(PYTHON_KERNEL, a_crash_in_an_expression_is_told_now_and_with_the_next_block)
{
    cellkeep_executor *executor = start(NULL);
    set(executor, "x", "1");
    assert_error(failed_get(executor, "__import__('ctypes').string_at(0)"), CELLKEEP_UNAVAILABLE,
                 format("the state is %s", killed_state()));
    const cellkeep_result *result = run(executor, "print('x' in globals())");
    assert_has(output(result), profile_has(BUNDLED) ? "True" : "False");
    assert_has(output(result), "killed by SIGSEGV");
}

TEST_ON(PYTHON_KERNEL, an_expression_is_held_to_its_deadline)
{
    cellkeep_executor *executor = start(NULL);
    assert_runs(executor, "import time; x = 1");
    assert_succeeds(cellkeep_executor_begin_get_value, executor, "time.sleep(600)", 0.5);
    assert_error(await_error(executor), CELLKEEP_UNAVAILABLE, "timed out; the state is kept");
    assert_prints(executor, "print(x)", "1");
}

TEST_ON(PYTHON_KERNEL, an_expression_that_ignores_the_interrupt_is_killed)
{
    cellkeep_executor *executor = start(SETTINGS("grace=0.2"));
    assert_runs(executor, "import itertools");
    assert_succeeds(cellkeep_executor_begin_get_value, executor, "sum(itertools.repeat(0))", 3);
    assert_error(await_error(executor), CELLKEEP_UNAVAILABLE,
                 format("timed out; the state is %s", killed_state()));
    assert_text(get(executor, "2"), "2");
}

TEST_ON(PYTHON_KERNEL, a_set_that_is_cancelled_at_any_moment_is_whole_or_not_done)
{
    cellkeep_executor *executor = start(NULL);
    struct buffer *value = large_value();
    for (int rounds = 0; rounds < 24; rounds += 4) {
        test_context("after %d rounds", rounds);
        set(executor, "data", "[]");
        assert_succeeds(cellkeep_executor_begin_set_value, executor, "data",
                        (const char *const *)&value->data, &value->size, 1, -1);
        for (int i = 0; i < rounds; i++) {
            poll(&(struct pollfd){cellkeep_executor_fd(executor), POLLIN}, 1, 5);
            cellkeep_executor_dispatch(executor);
        }
        cellkeep_executor_cancel(executor);
        const cellkeep_error *error = await_error(executor);
        if (error)
            assert_error(error, CELLKEEP_CANCELLED, "cancelled");
        assert_text(get(executor, "len(data) >> 20"), error ? "0" : "24");
    }
    assert_succeeds(cellkeep_executor_begin_get_value, executor, "bytes(1 << 30)", -1);
    cellkeep_executor_stop(executor);
}

TEST_ON(PYTHON_KERNEL, a_kernel_that_lies_about_the_size_is_not_believed)
{
    cellkeep_executor *executor = start(NULL);
    set(executor, "size", "1");
    assert_runs(executor, "import sys\n"
                          "def lie(shell, connection, arguments):\n"
                          "    connection.sendall(size.to_bytes(8, 'big') + b'12')\n"
                          "    return {}\n"
                          "sys.modules['_cellkeep_values.in_kernel'].get_value = lie");
    set(executor, "size", "3");
    assert_error(failed_get(executor, "0"), CELLKEEP_UNAVAILABLE, "no answer");
    set(executor, "size", "18446744073709551615");
    assert_error(failed_get(executor, "0"), CELLKEEP_UNAVAILABLE, "no answer");
}

/* Calls to tools, as a C program sees them, in every place. */
#include "tests/harness/session.h"

#include <poll.h>
#include <pthread.h>

#define GATHER "import asyncio\nawait asyncio.gather"

static cellkeep_executor *start_with_tool(const char *const *settings)
{
    cellkeep_executor *executor = start(settings);
    assert_succeeds(cellkeep_executor_set_tool, executor, "ask", "(what, /, how=1, **more)", NULL);
    return executor;
}

/* The next event of that type, which must come before the operation's end. */
static cellkeep_event *await_event(cellkeep_executor *executor, cellkeep_event_type type)
{
    for (;;) {
        for (cellkeep_event *event; (event = cellkeep_executor_next_event(executor));) {
            if (cellkeep_event_get_type(keep_event(event)) == type)
                return event;
            if (cellkeep_event_get_type(event) == CELLKEEP_EVENT_DONE)
                FAIL("it ended: %s", output(keep_result(cellkeep_event_take_result(event))));
        }
        poll(&(struct pollfd){cellkeep_executor_fd(executor), POLLIN}, 1, -1);
        cellkeep_executor_dispatch(executor);
    }
}

static cellkeep_event *begin_until_call(cellkeep_executor *executor, const char *code)
{
    assert_succeeds(cellkeep_executor_begin_execute, executor, new_block(NULL, code));
    return await_event(executor, CELLKEEP_EVENT_TOOL_CALL);
}

static void answer(cellkeep_executor *executor, const cellkeep_event *call, const char *json)
{
    assert_succeeds(cellkeep_executor_answer_call, executor, cellkeep_event_call_id(call), json,
                    strlen(json));
}

/* A handler that gives each call its own arguments. */
static void echo(cellkeep_event *event, void *executor)
{
    size_t size;
    const void *value = cellkeep_event_value(event, &size);
    if (value)
        cellkeep_executor_answer_call(executor, cellkeep_event_call_id(event), value, size, NULL);
}

static const char *statuses(const cellkeep_result *result)
{
    struct buffer *list = new_buffer();
    size_t index;
    json_t *call;
    json_array_foreach(json_object_get(fields(result), "tool_calls"), index, call)
        buffer_printf(list, "%s ", json_text_or(call, "status", ""));
    return buffer_text(list);
}

TEST(a_call_is_an_event_in_plain_json_and_its_first_answer_counts)
{
    cellkeep_executor *executor = start_with_tool(NULL);
    cellkeep_event *call = begin_until_call(executor, "print(ask('é', 0.5, z=[None, 2**70]))");
    assert_text(cellkeep_event_text(call, NULL), "ask");
    assert_text(cellkeep_event_json(call),
                "{\"*\":[\"é\"],\"how\":0.5,\"z\":[null,1180591620717411303424]}");
    cellkeep_error **error = new_error();
    cellkeep_executor_answer_call(executor, cellkeep_event_call_id(call), "{", 1, error);
    assert_error(*error, CELLKEEP_INVALID, "must be JSON");
    answer(executor, call, "{\"a\": true}");
    answer(executor, call, "2");
    assert_printed(await_result(executor), "{'a': True}");
}

TEST(calls_end_in_any_order_and_in_each_way)
{
    cellkeep_executor *executor = start_with_tool(NULL);
    const char *code = GATHER "(*map(ask.aio, range(3)), return_exceptions=True)";
    cellkeep_event *calls[3];
    for (size_t i = 0; i < COUNT(calls); i++) {
        cellkeep_event *call =
            i ? await_event(executor, CELLKEEP_EVENT_TOOL_CALL) : begin_until_call(executor, code);
        calls[cellkeep_event_json(call)[strlen("{\"*\":[")] - '0'] = call;
    }
    assert_succeeds(cellkeep_executor_refuse_call, executor, cellkeep_event_call_id(calls[2]),
                    "no");
    assert_succeeds(cellkeep_executor_fail_call, executor, cellkeep_event_call_id(calls[1]),
                    "Busy(OSError)", "later");
    answer(executor, calls[0], "7");
    const cellkeep_result *result = await_result(executor);
    assert_printed(result, "[7, Busy('later'), PermissionError('the call was refused: no')]");
    assert_has(statuses(result), "ok ");
    assert_has(statuses(result), "error ");
    assert_has(statuses(result), "refused ");
}

TEST(a_cancel_drops_the_call_and_its_late_answer)
{
    cellkeep_executor *executor = start_with_tool(NULL);
    cellkeep_event *first = begin_until_call(executor, "ask(1)");
    cellkeep_executor_cancel(executor);
    assert_int_equal(cellkeep_event_call_id(await_event(executor, CELLKEEP_EVENT_TOOL_DROPPED)),
                     cellkeep_event_call_id(first));
    const cellkeep_result *result = await_result(executor);
    assert_ends(result, "cancelled 125 kept");
    assert_text(statuses(result), "unanswered ");

    cellkeep_event *second = begin_until_call(executor, "ask(2)");
    answer(executor, first, "1");
    answer(executor, second, "2");
    assert_printed(await_result(executor), "2");
}

TEST(code_that_ignores_the_interrupt_gets_no_more_calls_through)
{
    cellkeep_executor *executor = start_with_tool(NULL);
    begin_until_call(executor, IGNORE_INTERRUPTS "for n in range(3):\n"
                                                 "    try: ask(n)\n"
                                                 "    except RuntimeError: print('cut off')");
    cellkeep_executor_cancel(executor);
    const cellkeep_result *result = await_result(executor);
    assert_ends(result, "cancelled 125 kept");
    assert_starts(output(result), repeat("cut off\n", 3));
    assert_text(statuses(result), "unanswered ");
}

TEST(a_stop_drops_the_call_and_the_tools_return_with_a_start)
{
    cellkeep_executor *executor = start_with_tool(NULL);
    cellkeep_event *call = begin_until_call(executor, "ask(1)");
    assert_succeeds(cellkeep_executor_begin_stop, executor);
    await_event(executor, CELLKEEP_EVENT_TOOL_DROPPED);
    keep_event(cellkeep_executor_wait(executor));
    answer(executor, call, "1");
    assert_succeeds(cellkeep_executor_start, executor);
    assert_has(output(run(executor, "ask(2)")), "nobody answers calls");
}

struct errand {
    cellkeep_executor *executor;
    size_t id;
};

static void *answer_errand(void *data)
{
    const struct errand *errand = data;
    cellkeep_executor_answer_call(errand->executor, errand->id, "42", 2, NULL);
    return NULL;
}

TEST(another_thread_can_answer_during_a_blocking_call)
{
    cellkeep_executor *executor = start_with_tool(NULL);
    struct errand errand = {executor, cellkeep_event_call_id(begin_until_call(executor, "ask(1)"))};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, answer_errand, &errand), 0);
    const cellkeep_result *result = await_result(executor);
    pthread_join(thread, NULL);
    assert_printed(result, "42");
}

TEST(large_calls_and_many_calls_arrive_whole_after_a_crash)
{
    cellkeep_executor *executor = start_with_tool(NULL);
    cellkeep_executor_set_handler(executor, echo, executor);
    assert_has(output(run(executor, "ask(1)\n" CRASH)), "not undone: ask.");
    assert_prints(executor, "import os; data = os.urandom(9 << 20); ask(0, data)['how'] == data",
                  "True");
    assert_prints(executor,
                  "import asyncio; answers = await asyncio.gather(*map(ask.aio, range(300)))\n"
                  "[each['*'][0] for each in answers] == list(range(300))",
                  "True");
}

TEST_ON(BUNDLED, a_fork_calls_its_own_executor)
{
    cellkeep_executor *executor = start_with_tool(NULL);
    assert_runs(executor, "held = ask");
    cellkeep_executor *fork = keep_executor(cellkeep_executor_fork(executor, NULL));
    cellkeep_executor_remove_tool(executor, "ask");
    cellkeep_executor_set_handler(fork, echo, fork);
    assert_prints(fork, "held(1)", "{'*': [1]}");
    assert_text(cellkeep_result_error_name(run(executor, "held(1)")), "NameError");
}

TEST(the_library_holds_code_to_the_rules_whatever_it_sends)
{
    cellkeep_executor *executor = start_with_tool(SETTINGS("max-tool-arguments=1k"));
    cellkeep_executor_set_handler(executor, echo, executor);
    assert_runs(executor, "import socket, _cellkeep_tools.calls as calls\n"
                          "def send(name, value, size=0):\n"
                          "    with calls.line.connect() as s:\n"
                          "        s.sendall(calls.HEAD.pack(size or len(value), name) + value)\n"
                          "        return s.recv(999)[calls.HEAD.size:].decode()");
    const cellkeep_result *result = run(executor, "print(send(b'ask', b'', 1025))\n"
                                                  "print(send(b'other', b'{}'))\n"
                                                  "print(send(b'ask', b'[]'))");
    assert_printed(result, "the arguments are over --max-tool-arguments\n"
                           "this tool is not offered now\n"
                           "the arguments are not an object in JSON");
    assert_text(statuses(result), "");
}

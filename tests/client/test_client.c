/* The protocol client alone, against real kernels that the test starts itself. */
#include "kernel_client/client.h"
#include "tests/harness/processes.h"
#include "tests/harness/profile.h"
#include "tests/harness/scratch.h"

#include <poll.h>
#include <signal.h>

#define BY_LANGUAGE(python, r) (profile_has(R) ? (r) : (python))

static struct loop loop;
static struct connection *connection;
static struct kernel_client *client;
static struct child *kernel;
static json_t *info;
static bool disconnected;

/* What has come for the latest request. */
static struct {
    char id[WIRE_ID_SIZE];
    struct buffer *printed[2];
    /* The latest content of each type of message. */
    json_t *contents;
    bool idle;
} heard;

static void take_news(const struct kernel_news *news)
{
    REQUIRE(news->type != KERNEL_FAILED, "%s", cellkeep_error_message(news->error));
    disconnected |= news->type == KERNEL_DISCONNECTED;
    if (news->type == KERNEL_READY)
        info = keep_json(json_incref(news->message->content));
    if (!*heard.id || news->type == KERNEL_READY || news->type == KERNEL_DISCONNECTED ||
        !text_equals(news->message->parent_id, heard.id))
        return;
    if (news->type == KERNEL_TEXT) {
        buffer_append(heard.printed[news->is_stderr], news->text, news->size);
        return;
    }
    json_object_set(heard.contents, news->message->type, news->message->content);
    heard.idle |= text_equals(json_text_or(news->message->content, "execution_state", ""), "idle");
}

static void do_round(void)
{
    struct kernel_news news;
    loop_begin_round(&loop);
    while (kernel_client_next(client, &news))
        take_news(&news);
    loop_end_round(&loop);
}

/* Rounds come only when the descriptor asks for one, so a lost wake-up fails the test. */
#define DRIVE_UNTIL(condition)                                                                     \
    for (int64_t give_up = clock_after(PATIENCE); do_round(), !(condition);)                       \
    REQUIRE(poll(&(struct pollfd){loop.fd, POLLIN}, 1, 1000 * PATIENCE) && clock_now() < give_up,  \
            "never: %s; the kernel said <%s>", #condition, excerpt(read_file(kernel->log)))

static void disconnect(void *unused)
{
    (void)unused;
    kernel_client_free(TAKE(client));
    connection_free(TAKE(connection));
    loop_close(&loop);
}

static void launch(bool ipc)
{
    info = NULL;
    disconnected = false;
    *heard.id = '\0';
    assert_int_equal(loop_open(&loop, NULL), CELLKEEP_OK);
    keep(NULL, disconnect);
    connection = ipc ? connection_new_ipc(in_scratch("k"), NULL) : connection_new_tcp(NULL);
    const char *file = in_scratch("connection.json");
    write_file(file, keep(connection_to_text(connection, connection->address), free));
    client = kernel_client_new(&loop, connection, NULL);
    set_env("IPYTHONDIR", in_scratch("ipython"));
    kernel =
        spawn(BY_LANGUAGE(ARGV(profile_python(profile), "-m", "ipykernel_launcher", "-f", file),
                          ARGV("R", "--slave", "-e", "IRkernel::main()", "--args", file)));
    DRIVE_UNTIL(info);
}

static void send_request(enum channel_kind kind, const char *name, json_t *content)
{
    heard.printed[0] = new_buffer();
    heard.printed[1] = new_buffer();
    heard.contents = parse("{}");
    heard.idle = false;
    assert_true(kernel_client_send(client, kind, format("%s_request", name), json_incref(content),
                                   NULL, heard.id));
}

static json_t *await_reply(const char *name)
{
    const char *type = format("%s_reply", name);
    DRIVE_UNTIL(heard.idle && json_object_get(heard.contents, type));
    return json_object_get(heard.contents, type);
}

static json_t *ask(const char *name, const char *content)
{
    send_request(CHANNEL_SHELL, name, parse(content));
    return await_reply(name);
}

static void begin_execute(const char *code)
{
    json_t *content = parse("{'silent': false, 'store_history': true, 'allow_stdin': true,"
                            " 'stop_on_error': false, 'user_expressions': {}}");
    json_object_set_new(content, "code", json_string(code));
    send_request(CHANNEL_SHELL, "execute", content);
}

static const char *await_status(void)
{
    return json_text_or(await_reply("execute"), "status", NULL);
}

static const char *as_text(const json_t *value)
{
    return keep(json_to_text(value), free);
}

static void use_every_channel(bool ipc)
{
    launch(ipc);
    /* Straight after READY, when output would be lost if the subscription had not arrived. */
    begin_execute(BY_LANGUAGE("import sys; print('é'); print('err', file=sys.stderr); 6 * 7",
                              "cat('early\\n'); message('err'); 6 * 7"));
    assert_text(await_status(), "ok");
    assert_text(buffer_text(heard.printed[0]), BY_LANGUAGE("é\n", "early\n"));
    assert_has(buffer_text(heard.printed[1]), "err\n");
    assert_has(
        as_text(json_object_get(heard.contents, BY_LANGUAGE("execute_result", "display_data"))),
        "42");
    assert_text(json_text_or(json_object_get(info, "language_info"), "name", NULL),
                BY_LANGUAGE("python", "R"));

    begin_execute(BY_LANGUAGE("print(input('name? ') * 2)", "cat(strrep(readline('name? '), 2))"));
    DRIVE_UNTIL(json_object_get(heard.contents, "input_request"));
    assert_true(kernel_client_send_input(client, "ab"));
    assert_false(kernel_client_send_input(client, "again"));
    assert_text(await_status(), "ok");
    assert_has(buffer_text(heard.printed[0]), "abab");

    for (int i = 0; i < 2; i++) {
        kernel_client_ping(client);
        assert_false(kernel_client_has_pulse(client));
        DRIVE_UNTIL(kernel_client_has_pulse(client));
    }

    send_request(CHANNEL_CONTROL, "shutdown", parse("{'restart': false}"));
    DRIVE_UNTIL(disconnected);
    assert_int_equal(child_wait(kernel), 0);
}

TEST(every_channel_works_over_ipc)
{
    use_every_channel(true);
}

TEST(every_channel_works_over_tcp)
{
    use_every_channel(false);
}

TEST(questions_about_code_are_answered)
{
    launch(true);
    begin_execute("long_name = 1");
    assert_text(await_status(), "ok");
    assert_json(json_object_get(ask("complete", "{'code': 'long_n', 'cursor_pos': 6}"), "matches"),
                "['long_name']");
    json_t *found = ask("inspect", "{'code': 'sum', 'cursor_pos': 2, 'detail_level': 0}");
    assert_json(json_object_get(found, "found"), "true");
    assert_has(as_text(found), BY_LANGUAGE("iterable", "na.rm"));
    assert_text(json_text_or(ask("is_complete", "{'code': 'f(1,'}"), "status", ""), "incomplete");
    assert_text(json_text_or(ask("is_complete", "{'code': 'f(1)'}"), "status", ""), "complete");

    begin_execute(BY_LANGUAGE("raise ValueError('nope')", "stop('nope')"));
    assert_text(await_status(), "error");
    assert_has(json_text_or(json_object_get(heard.contents, "error"), "evalue", NULL), "nope");
}

static void begin_sleeping(void)
{
    begin_execute(BY_LANGUAGE("import time; print('asleep', flush=True)\n"
                              "for _ in range(6000): time.sleep(0.1)",
                              "message('asleep'); Sys.sleep(600)"));
    DRIVE_UNTIL(heard.printed[0]->size || heard.printed[1]->size);
    /* R cannot take an interrupt while it is still in the code that sent the text. */
    usleep(300000);
}

TEST(a_signal_interrupts_and_a_kill_disconnects)
{
    launch(true);
    begin_sleeping();
    assert_int_equal(kill(-kernel->pid, SIGINT), 0);
    assert_text(await_status(), BY_LANGUAGE("error", "abort"));
    assert_false(disconnected);
    assert_int_equal(kill(-kernel->pid, SIGKILL), 0);
    DRIVE_UNTIL(disconnected);
}

TEST_ON(PYTHON, a_message_interrupts_and_a_busy_kernel_has_a_pulse)
{
    launch(false);
    begin_sleeping();
    kernel_client_ping(client);
    DRIVE_UNTIL(kernel_client_has_pulse(client));
    assert_true(kernel_client_send(client, CHANNEL_CONTROL, "interrupt_request", json_object(),
                                   NULL, NULL));
    assert_text(json_text_or(await_reply("execute"), "ename", NULL), "KeyboardInterrupt");
}

TEST_ON(PYTHON, large_messages_and_json_that_only_python_writes_arrive_whole)
{
    launch(true);
    begin_execute(format("print('%s', end='')", repeat("漢\\\\", 300000)));
    assert_text(await_status(), "ok");
    assert_text(buffer_text(heard.printed[0]), repeat("漢\\", 300000));
    begin_execute("display({'application/json': {'k\\0': 2 ** 70, 'v': '\\0'}}, raw=True)");
    assert_text(await_status(), "ok");
    assert_has(as_text(json_object_get(heard.contents, "display_data")),
               "{\"k" REPLACEMENT_CHARACTER "\":1180591620717411303424,\"v\":\"\\u0000\"}");
}

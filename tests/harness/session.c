#include "tests/harness/session.h"

#include "tests/harness/far_folders.h"

#include <poll.h>

static json_t *profile_settings(const struct profile *of)
{
    expect_no_leftovers();
    json_t *settings = ARGV(format("env=%s", process_mark()), format("grace=%d", LONG_GRACE),
                            format("work-dir=%s", make_folder("work")),
                            format("output-dir=%s", in_scratch("out")), "start-timeout=120");
    if (of->traits & COMMAND)
        json_add_raw(settings, "executor=command");
    if (of->kernel)
        json_add_raw(settings, "kernel=%s", of->kernel);
    if (of->traits & SANDBOX)
        json_add_raw(settings, "sandbox");
    if (of->traits & UNSHARED)
        json_add_raw(settings, "env=CELLKEEP_TEST_PLACE=unshared");
    if (of->traits & DOCKER)
        json_array_extend(settings, ARGV("docker", format("image=%s", profile_image()),
                                         format("volume=%s:%s:ro", make_folder("label"),
                                                scratch() + strlen("/tmp"))));
    else if (of->traits & KUBERNETES && profile_cluster("admin"))
        json_array_extend(settings, ARGV("kubernetes", format("image=%s", profile_image())));
    else if (of->traits & PYTHON)
        json_add_raw(settings, "python=%s", profile_python(of));
    return settings;
}

cellkeep_options *options_for(const struct profile *of, const char *const *settings)
{
    json_t *usual = profile_settings(of);
    cellkeep_options *options = new_options(NULL);
    for (size_t i = 0; i < json_array_size(usual); i++)
        apply_settings(options, SETTINGS(json_string_value(json_array_get(usual, i))));
    apply_settings(options, settings);
    return options;
}

struct child *spawn_command(const char *const *arguments)
{
    json_t *usual = profile_settings(profile),
           *argv = ARGV(profile_has(UNSHARED) ? UNSHARED_COMMAND_PATH : COMMAND_PATH, "run");
    for (size_t i = 0; i < json_array_size(usual); i++)
        json_add_raw(argv, "--%s", json_string_value(json_array_get(usual, i)));
    json_array_extend(argv, argv_of(arguments));
    return spawn(argv);
}

static void release_executor(void *executor)
{
    cellkeep_executor_free(executor);
}

cellkeep_executor *keep_executor(cellkeep_executor *executor)
{
    return keep(executor, release_executor);
}

static cellkeep_executor *create_as(const struct profile *of, const char *const *settings)
{
    cellkeep_error **error = new_error();
    cellkeep_executor *executor = cellkeep_executor_new(options_for(of, settings), error);
    REQUIRE(executor, "%s", cellkeep_error_message(*error));
    return keep_executor(executor);
}

cellkeep_executor *create(const char *const *settings)
{
    return create_as(profile, settings);
}

cellkeep_executor *start_as(const struct profile *of, const char *const *settings)
{
    cellkeep_executor *executor = create_as(of, settings);
    assert_succeeds(cellkeep_executor_start, executor);
    return executor;
}

cellkeep_executor *start(const char *const *settings)
{
    return start_as(profile, settings);
}

const cellkeep_error *failed_start(const char *const *settings)
{
    cellkeep_error **error = new_error();
    REQUIRE(cellkeep_executor_start(create(settings), error) != CELLKEEP_OK, "it started");
    return *error;
}

static void release_block(void *block)
{
    cellkeep_block_free(block);
}

cellkeep_block *new_block(const char *language, const char *code)
{
    cellkeep_block *block = cellkeep_block_new(language, code, strlen(code), NULL);
    assert_non_null(block);
    return keep(block, release_block);
}

static void release_result(void *result)
{
    cellkeep_result_free(result);
}

const cellkeep_result *keep_result(cellkeep_result *result)
{
    return keep(result, release_result);
}

static void release_event(void *event)
{
    cellkeep_event_free(event);
}

cellkeep_event *keep_event(cellkeep_event *event)
{
    return keep(event, release_event);
}

const cellkeep_result *execute(cellkeep_executor *executor, const cellkeep_block *block)
{
    cellkeep_error **error = new_error();
    cellkeep_result *result = cellkeep_executor_execute(executor, block, error);
    REQUIRE(result, "cannot run <%s>: %s", excerpt(cellkeep_block_code(block, NULL)),
            cellkeep_error_message(*error));
    return keep_result(result);
}

const cellkeep_result *run_in(cellkeep_executor *executor, const char *language, const char *code)
{
    return execute(executor, new_block(language, code));
}

const cellkeep_result *run(cellkeep_executor *executor, const char *code)
{
    return run_in(executor, NULL, code);
}

const cellkeep_result *await_result(cellkeep_executor *executor)
{
    cellkeep_event *done = keep_event(cellkeep_executor_wait(executor));
    assert_non_null(done);
    REQUIRE(!cellkeep_event_error(done), "%s", cellkeep_error_message(cellkeep_event_error(done)));
    return keep_result(cellkeep_event_take_result(done));
}

static json_t *parse_answer(char *text)
{
    keep(text, free);
    json_t *answer = keep_json(json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL));
    REQUIRE(answer, "not JSON: %s", excerpt(text));
    return answer;
}

json_t *query(cellkeep_executor *executor, cellkeep_query kind, const char *text)
{
    cellkeep_error **error = new_error();
    char *answer = cellkeep_executor_query(executor, kind, text, text ? strlen(text) : 0, error);
    REQUIRE(answer, "%s", cellkeep_error_message(*error));
    return parse_answer(answer);
}

const cellkeep_error *failed_query(cellkeep_executor *executor, cellkeep_query kind,
                                   const char *text)
{
    cellkeep_error **error = new_error();
    const char *answer = keep(cellkeep_executor_query(executor, kind, text, 0, error), free);
    REQUIRE(!answer, "it answered %s", answer);
    return *error;
}

json_t *describe(const cellkeep_executor *executor)
{
    return parse_answer(cellkeep_executor_describe(executor));
}

json_t *fields(const cellkeep_result *result)
{
    return parse_answer(cellkeep_result_to_json(result));
}

static const char *ready_file(const cellkeep_executor *executor)
{
    return format("%s/ready", cellkeep_executor_work_dir(executor));
}

void begin_until_ready(cellkeep_executor *executor, const char *language, const char *code)
{
    const char *ready = ready_file(executor);
    unlink(ready);
    far_remove("ready");
    assert_succeeds(cellkeep_executor_begin_execute, executor, new_block(language, code));
    for (int64_t give_up = clock_after(PATIENCE); !exists(ready) && !far_exists("ready");) {
        REQUIRE(clock_now() < give_up, "the block never got ready");
        if (poll(&(struct pollfd){cellkeep_executor_fd(executor), POLLIN}, 1, 5) > 0)
            cellkeep_executor_dispatch(executor);
    }
}

const cellkeep_result *run_past_deadline(cellkeep_executor *executor, const char *language,
                                         const char *code, double grace)
{
    unlink(ready_file(executor));
    for (int quarters = 2; quarters < 4 * PATIENCE; quarters *= 3) {
        double timeout = quarters / 4.0;
        cellkeep_block *block = new_block(language, code);
        assert_succeeds(cellkeep_block_set_timeout, block, timeout);
        int64_t begun = clock_now();
        const cellkeep_result *result = execute(executor, block);
        double took = seconds_since(begun);
        if (cellkeep_result_outcome(result) == CELLKEEP_OUTCOME_TIMEOUT &&
            !exists(ready_file(executor)))
            continue;
        if (slack() == 0)
            print_message("past timeout and grace: %.3f s\n", took - timeout - grace);
        REQUIRE(took >= timeout && took < timeout + grace + 0.5 + slack(),
                "a timeout of %g s took %g s: %s", timeout, took, excerpt(output(result)));
        return result;
    }
    FAIL("the block never got ready");
}

const char *output(const cellkeep_result *result)
{
    return cellkeep_result_output(result, NULL);
}

const char *kept_state(void)
{
    return profile_has(COMMAND) ? "none" : "kept";
}

const char *killed_state(void)
{
    return profile_has(COMMAND) ? "none" : profile_has(BUNDLED) ? "restored" : "lost";
}

void check_end(const char *file, int line, const cellkeep_result *result, const char *wanted)
{
    const char *end = format("%s %d %s", cellkeep_outcome_name(cellkeep_result_outcome(result)),
                             cellkeep_result_exit_code(result),
                             cellkeep_state_name(cellkeep_result_state(result)));
    if (!text_equals(end, wanted))
        fail_at(file, line, "wanted %s, got %s with <%s>", wanted, end, excerpt(output(result)));
}

void check_printed(const char *file, int line, const cellkeep_result *result, const char *wanted)
{
    const char *text = output(result);
    check_end(file, line, result, format("ok 0 %s", kept_state()));
    if (wanted && !text_equals(text, format("%s\n", wanted)))
        check_text(file, line, text, wanted);
}

const char *closing_line(const cellkeep_result *result)
{
    const char *text = output(result), *line = text + strlen(text);
    for (line -= line > text; line > text && line[-1] != '\n';)
        line--;
    REQUIRE(text_starts(line, "[cellkeep: "), "no closing line in <%s>", excerpt(text));
    return line;
}

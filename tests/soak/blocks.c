/* Steps in which the code, or the caller, decides how a block ends. */
#include "tests/harness/random.h"
#include "tests/soak/drive.h"
#include "tests/soak/steps.h"

static void assert_outcome(const cellkeep_result *result, cellkeep_outcome outcome)
{
    REQUIRE(cellkeep_result_outcome(result) == outcome, "wanted %s, got %s with <%s>",
            cellkeep_outcome_name(outcome), cellkeep_outcome_name(cellkeep_result_outcome(result)),
            excerpt(output(result)));
}

static void plain(void)
{
    const cellkeep_result *result = drive((struct plan){.shell = !random_below(8)});
    assert_printed(result, NULL);
    assert_lacks(output(result), "[cellkeep");
    assert_null(cellkeep_result_changed_file(result, 0));
}

static void write_a_file(void)
{
    const char *name = format("file-%zu", random_below(4));
    const cellkeep_result *result = drive((struct plan){format("open('%s', 'w').close()", name)});
    assert_json(json_object_get(fields(result), "changed_files"), format("['%s']", name));
}

static void display(void)
{
    const cellkeep_result *result =
        drive((struct plan){"display({'image/svg+xml': str(v)}, raw=True)"});
    assert_printed(result, NULL);
    assert_text(read_file(cellkeep_result_file(result, 0)), format("%ld", soak.model.token));
}

static void raise_or_exit(void)
{
    bool atomic = profile_has(BUNDLED) && random_below(2);
    size_t code = 1 + random_below(2) * random_below(200);
    const char *body = code == 1 ? "1 / 0" : format("import sys; sys.exit(%zu)", code);
    assert_ends(drive((struct plan){body, .atomic = atomic}),
                format("error %zu %s", code, atomic ? "restored" : kept_state()));
}

static void crash(void)
{
    assert_ends(drive((struct plan){CRASH}), format("died 139 %s", killed_state()));
}

static void print_much(void)
{
    const cellkeep_result *result =
        drive((struct plan){format("print('é' * %zu)", 20000 + random_below(2000000))});
    assert_printed(result, NULL);
    assert_true(cellkeep_result_truncated(result));
}

/* The deadline may come at any point, even before the code has begun. */
static void time_out_in(const char *body, bool shell)
{
    bool atomic = profile_has(BUNDLED) && !shell && random_below(2);
    const cellkeep_result *result = drive((struct plan){
        body, shell, atomic, .timeout = 1e-4 + random_seconds(random_below(2) ? 0.01 : 0.2)});
    assert_outcome(result, CELLKEEP_OUTCOME_TIMEOUT);
    if (shell)
        assert_ends(result, format("timeout 124 %s", kept_state()));
    if (atomic)
        assert_int_not_equal(cellkeep_result_state(result), CELLKEEP_STATE_KEPT);
    WAIT_FOR(!count_processes("sleep 702"), slack(), "a block's process outlived it");
}

static void time_out(void)
{
    if (random_below(3))
        time_out_in("import subprocess; subprocess.Popen(['setsid', 'sleep', '702'])\n" SLEEP,
                    false);
    else
        time_out_in("sleep 702 & sleep 702", true);
}

static void ignore_the_interrupt(void)
{
    time_out_in("sum(range(10 ** 13))", false);
}

static void flood(void)
{
    bool shell = !random_below(3);
    time_out_in(shell ? "yes" : "while True: print('z' * 9999, flush=True)", shell);
}

static void cancel(void)
{
    cellkeep_executor_cancel(soak.executor);
}

static void race_a_cancel(void)
{
    double usual = cellkeep_result_duration_ms(drive((struct plan){0})) / 1000;
    const cellkeep_result *result =
        drive((struct plan){.atomic = profile_has(BUNDLED) && random_below(2),
                            .fault = cancel,
                            .delay = random_seconds(1.5 * usual)});
    if (cellkeep_result_outcome(result) != CELLKEEP_OUTCOME_OK)
        assert_outcome(result, CELLKEEP_OUTCOME_CANCELLED);
    plain();
}

static void restart(void)
{
    assert_succeeds(cellkeep_executor_restart, soak.executor);
    model_forget(&soak.model);
}

static void roll_back(void)
{
    struct model then = soak.model;
    query(soak.executor, CELLKEEP_QUERY_CHECKPOINT, "soak");
    (random_below(2) ? crash : plain)();
    query(soak.executor, CELLKEEP_QUERY_ROLLBACK, "soak");
    model_roll_back(&soak.model, &then);
}

static void try_a_fork(void)
{
    cellkeep_error **error = new_error();
    cellkeep_executor *source = soak.executor;
    cellkeep_executor *copy = keep_executor(cellkeep_executor_fork(source, error));
    REQUIRE(copy, "%s", cellkeep_error_message(*error));
    struct model original = soak.model;
    soak.executor = copy;
    (random_below(2) ? crash : time_out)();
    plain();
    soak.executor = source;
    original.token = soak.model.token;
    soak.model = original;
}

const struct step block_steps[] = {
    {"plain", plain, 760},
    {"file", write_a_file, 40},
    {"display", display, 20, KERNEL},
    {"error", raise_or_exit, 50},
    {"crash", crash, 10},
    {"large output", print_much, 10},
    {"timeout", time_out, 20},
    {"ignored interrupt", ignore_the_interrupt, 5},
    {"flood", flood, 5},
    {"cancel", race_a_cancel, 40},
    {"restart", restart, 4},
    {"rollback", roll_back, 10, BUNDLED},
    {"fork", try_a_fork, 5, BUNDLED},
    {0},
};

#include "tests/soak/jumps.h"

#include "tests/harness/random.h"
#include "tests/soak/drive.h"
#include "tests/soak/steps.h"

/* More than a session's blocks. A fork's are written over before their source can hold them. */
#define REMEMBERED 1024

static struct model models[REMEMBERED];

void jumps_note_step(const cellkeep_result *result)
{
    models[cellkeep_result_index(result) % REMEMBERED] = soak.model;
}

json_t *jumps_held_steps(void)
{
    const json_t *steps =
        json_object_get(query(soak.executor, CELLKEEP_QUERY_HISTORY, NULL), "steps");
    json_t *held = parse("[]");
    for (size_t i = 1; i < json_array_size(steps); i++)
        if (json_is_true(json_object_get(json_array_get(steps, i), "held")))
            json_array_append(held, json_object_get(json_array_get(steps, i), "step"));
    return held;
}

static size_t any_held_step(void)
{
    const json_t *held = jumps_held_steps();
    REQUIRE(json_array_size(held), "not even the present step is held");
    return (size_t)json_integer_value(json_array_get(held, random_below(json_array_size(held))));
}

/* Also gives the step that was left, if that is still held. */
static void jump(size_t step, size_t *left)
{
    cellkeep_error **error = new_error();
    char *text = keep(
        cellkeep_executor_query(soak.executor, CELLKEEP_QUERY_ROLLBACK_TO_STEP, NULL, step, error),
        free);
    REQUIRE(text, "step %zu: %s", step, cellkeep_error_message(*error));
    assert_int_equal(cellkeep_executor_step(soak.executor), step);
    model_roll_back(&soak.model, &models[step % REMEMBERED]);
    const json_t *answer = parse(text);
    if (json_is_true(json_object_get(answer, "left_is_held")))
        *left = (size_t)json_integer_value(json_object_get(answer, "left"));
}

static void jump_about(void)
{
    settle();
    size_t step = 0, left = 0;
    for (size_t count = 1 + random_below(3); count--;) {
        step = left && random_below(2) ? left : any_held_step();
        jump(step, &left);
    }
    const cellkeep_result *result = drive((struct plan){0});
    assert_printed(result, NULL);
    assert_int_equal(cellkeep_result_parent(result), step);
}

static void fork_a_step(void)
{
    settle();
    size_t step = any_held_step();
    cellkeep_fork_options *options = cellkeep_fork_options_new();
    cellkeep_fork_options_set_step(options, step);
    cellkeep_error **error = new_error();
    cellkeep_executor *source = soak.executor;
    soak.executor = keep_executor(cellkeep_executor_fork_with(source, options, error));
    cellkeep_fork_options_free(options);
    REQUIRE(soak.executor, "step %zu: %s", step, cellkeep_error_message(*error));
    struct model original = soak.model;
    model_roll_back(&soak.model, &models[step % REMEMBERED]);
    assert_printed(drive((struct plan){0}), NULL);
    soak.executor = source;
    original.token = soak.model.token;
    soak.model = original;
}

const struct step jump_steps[] = {
    {"jumps", jump_about, 40, BUNDLED},
    {"fork of a step", fork_a_step, 5, BUNDLED},
    {0},
};

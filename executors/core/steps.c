#include "executors/core/executor.h"

#include "support/json.h"
#include "support/text.h"

#define MOST_LISTED 1000
#define FIRST_LINE_CHARACTERS 80
#define NO_STEP SIZE_MAX

size_t cellkeep_executor_step(const cellkeep_executor *executor)
{
    const struct ending *before = &executor->runner->before;
    return *before->cause && before->state == CELLKEEP_STATE_LOST ? 0 : executor->steps.present;
}

/* Why no step is held, or NULL. */
static const char *why_none_is_kept(const cellkeep_executor *executor)
{
    const cellkeep_options *options = executor->options;
    if (!executor_has_checkpoints(executor) ||
        cellkeep_options_is_set(options, CELLKEEP_OPTION_CONNECTION_FILE))
        return "only the bundled Python kernel, started by this session, keeps steps";
    if (!cellkeep_options_flag(options, CELLKEEP_OPTION_CHECKPOINTS))
        return "checkpoints are off";
    bool is_off = cellkeep_options_is_set(options, CELLKEEP_OPTION_HISTORY_MEMORY) &&
                  cellkeep_options_number(options, CELLKEEP_OPTION_HISTORY_MEMORY) <= 0;
    return is_off ? "--history-memory is 0" : NULL;
}

static bool is_in_kernel(const cellkeep_executor *executor, size_t step)
{
    const json_t *held = executor->runner->held_steps;
    for (size_t i = 0; i < json_array_size(held); i++)
        if (json_integer_value(json_array_get(held, i)) == (json_int_t)step)
            return true;
    return false;
}

bool steps_is_held(const cellkeep_executor *executor, size_t step)
{
    if (why_none_is_kept(executor))
        return false;
    if (!is_in_kernel(executor, step))
        return step == cellkeep_executor_step(executor) && !executor_unprotected(executor);
    return !workspace_undoes_files(executor->workspace) ||
           workspace_has_step(executor->workspace, step);
}

void steps_prepare_to_leave(cellkeep_executor *executor)
{
    struct runner *runner = executor->runner;
    size_t step = cellkeep_executor_step(executor);
    json_decref(TAKE(runner->leaves));
    if (why_none_is_kept(executor))
        return;
    double budget = cellkeep_options_number(executor->options, CELLKEEP_OPTION_HISTORY_MEMORY);
    runner->leaves = json_pack("{sI sI}", "step", (json_int_t)step, "budget", (json_int_t)budget);
    if (!workspace_undoes_files(executor->workspace))
        return;
    workspace_keep_only_steps(executor->workspace, runner->held_steps);
    if (!is_in_kernel(executor, step))
        workspace_mark_step(executor->workspace, step);
}

static size_t number_of(const json_t *entry, const char *member)
{
    const json_t *number = json_object_get(entry, member);
    return json_is_integer(number) ? (size_t)json_integer_value(number) : NO_STEP;
}

static const json_t *find(const struct steps *steps, size_t step)
{
    for (size_t i = json_array_size(steps->listed); i--;)
        if (number_of(json_array_get(steps->listed, i), "step") == step)
            return json_array_get(steps->listed, i);
    return NULL;
}

static void list(struct steps *steps, json_t *entry)
{
    if (!steps->listed)
        steps->listed = json_array();
    json_array_append_new(steps->listed, entry);
}

static void forget_oldest(cellkeep_executor *executor)
{
    json_t *listed = executor->steps.listed;
    for (size_t i = 0; i + MOST_LISTED < json_array_size(listed); i++)
        if (!is_in_kernel(executor, number_of(json_array_get(listed, i), "step"))) {
            json_array_remove(listed, i);
            return;
        }
}

static json_t *first_line_of(const cellkeep_block *block)
{
    const char *line = block->code + strspn(block->code, " \t\r\n");
    size_t size = strcspn(line, "\r\n");
    return json_from_bytes(line, text_skip_characters(line, size, FIRST_LINE_CHARACTERS));
}

void steps_add_block(cellkeep_executor *executor, const cellkeep_block *block, size_t parent,
                     json_t *result)
{
    struct runner *kernel = executor->runner;
    const char *effect = json_text_or(result, "effect", "");
    bool is_kept = text_equals(effect, "kept");
    json_object_set_new(result, "parent", json_integer((json_int_t)parent));
    executor->steps.present = is_kept ? executor->blocks : text_equals(effect, "lost") ? 0 : parent;
    executor->steps.is_altered &= executor->steps.present == parent;
    list(&executor->steps,
         json_pack("{sI sI ss so ss ss ss?}", "step", (json_int_t)executor->blocks, "parent",
                   (json_int_t)parent, "language", block->language, "first_line",
                   first_line_of(block), "status", json_text_or(result, "status", ""), "effect",
                   effect, "changes", json_text_or(result, "changes_summary", NULL)));
    forget_oldest(executor);
    if (is_kept && executor->operation.runner != kernel && kernel->leaves &&
        kernel->phase == RUNNER_IDLE)
        kernel->ops->state->leave_step(kernel);
    json_decref(TAKE(kernel->leaves));
}

void steps_note_alteration(cellkeep_executor *executor)
{
    executor->steps.is_altered = is_in_kernel(executor, cellkeep_executor_step(executor));
}

json_t *steps_row_without_block(size_t step, const char *status)
{
    return json_pack("{sI sn sn ss ss ss sn}", "step", (json_int_t)step, "parent", "language",
                     "first_line", "", "status", status, "effect", "kept", "changes");
}

void steps_begin_at(struct steps *steps, size_t step)
{
    steps->present = step;
    steps->is_altered = false;
    if (step && !find(steps, step))
        list(steps, steps_row_without_block(step, "resumed"));
}

void steps_copy(struct steps *steps, const struct steps *source, size_t present)
{
    steps_clear(steps);
    *steps = (struct steps){json_copy(source->listed), present};
}

void steps_clear(struct steps *steps)
{
    json_decref(steps->listed);
    *steps = (struct steps){0};
}

/* The nearest held step that led to it. */
static size_t held_before(const cellkeep_executor *executor, size_t step)
{
    const json_t *listed = executor->steps.listed;
    size_t wanted = number_of(find(&executor->steps, step), "parent");
    for (size_t i = json_array_size(listed); i--;) {
        const json_t *entry = json_array_get(listed, i);
        size_t number = number_of(entry, "step");
        /* Where the line is no longer listed, any earlier step will do. */
        if (number >= step || number > wanted)
            continue;
        if (steps_is_held(executor, number))
            return number;
        wanted = number_of(entry, "parent");
    }
    return step && steps_is_held(executor, 0) ? 0 : NO_STEP;
}

static size_t held_after(const cellkeep_executor *executor, size_t step)
{
    const json_t *listed = executor->steps.listed;
    for (size_t i = 0; i < json_array_size(listed); i++) {
        size_t number = number_of(json_array_get(listed, i), "step");
        if (number > step && steps_is_held(executor, number))
            return number;
    }
    return NO_STEP;
}

cellkeep_status steps_check_held(const cellkeep_executor *executor, size_t step,
                                 cellkeep_error **error)
{
    if (steps_is_held(executor, step))
        return CELLKEEP_OK;
    if (why_none_is_kept(executor))
        return fail(error, CELLKEEP_UNSUPPORTED, "step %zu is not held: %s", step,
                    why_none_is_kept(executor));
    if (step > executor->blocks)
        return fail(error, CELLKEEP_INVALID, "there is no step %zu; the latest is %zu", step,
                    executor->blocks);
    const char *effect = json_text_or(find(&executor->steps, step), "effect", "kept");
    const char *why = text_equals(effect, "kept")      ? "is no longer held"
                      : text_equals(effect, "undone")  ? "was undone, and so left no state"
                      : text_equals(effect, "not-run") ? "did not run, and so left no state"
                                                       : "ended with the loss of the state";
    size_t before = held_before(executor, step), after = held_after(executor, step);
    if (before != NO_STEP && after != NO_STEP)
        return fail(error, CELLKEEP_INVALID, "step %zu %s; the nearest held steps are %zu and %zu",
                    step, why, before, after);
    if (before != NO_STEP || after != NO_STEP)
        return fail(error, CELLKEEP_INVALID, "step %zu %s; the nearest held step is %zu", step, why,
                    before != NO_STEP ? before : after);
    return fail(error, CELLKEEP_INVALID, "step %zu %s, and no step is held", step, why);
}

void steps_tell_of_latest(const cellkeep_executor *executor, struct buffer *note)
{
    const json_t *listed = executor->steps.listed;
    for (size_t i = json_array_size(listed); i--;) {
        size_t number = number_of(json_array_get(listed, i), "step");
        if (is_in_kernel(executor, number) && steps_is_held(executor, number)) {
            buffer_printf(note, " The latest step that you can roll back to is %zu.", number);
            return;
        }
    }
}

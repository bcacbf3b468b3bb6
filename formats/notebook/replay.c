/* Tags the cells of a session, so that running the notebook leads to the session's state.
 *
 * The blocks whose effect was kept form a tree, in which a rollback begins a branch and a fresh
 * kernel a root. Those between the root and `head` run, and all others are skipped. */
#include "formats/notebook/notebook.h"

#include "formats/notebook/statements.h"
#include "formats/notebook/writing.h"
#include "formats/source.h"
#include "support/handles.h"
#include "support/text.h"

#include <stdio.h>

#define SKIP_TAG "skip-execution"
#define FINISHED_HEADING "# What the cell above had finished when it was interrupted.\n"
#define UNREACHED_HEADING "# The block failed before it came to these lines.\n"
#define PLAIN_EXITS "from sys import exit, exit as quit  # Jupyter's own would end the kernel.\n"

/* Nodes count from 1, and a parent comes before its children. */
#define EMPTY_KERNEL 0

struct node {
    size_t parent;
    /* Lent by the notebook. */
    json_t *cell;
    enum effect {
        RAN,
        /* It stopped at an exception or an exit, and will again. */
        RAISED,
        /* It was stopped from outside, at a point that no replay would find. */
        INTERRUPTED,
    } effect;
    /* The latest block, up to here, that had a say in the variables. */
    size_t step;
    /* It changes only files, which no rollback or restart takes back. */
    bool is_shell;
};

static const struct node *node_at(const struct lineage *lineage, size_t number)
{
    return (const struct node *)lineage->nodes.data + number - 1;
}

static size_t step_at(const struct lineage *lineage, size_t number)
{
    return number == EMPTY_KERNEL ? 0 : node_at(lineage, number)->step;
}

static bool find_step(const struct lineage *lineage, size_t step, size_t *number)
{
    char key[24];
    snprintf(key, sizeof key, "%zu", step);
    const json_t *found = json_object_get(lineage->steps, key);
    *number = (size_t)json_integer_value(found);
    return found || !step;
}

static void note_step(struct lineage *lineage, size_t step)
{
    char key[24];
    snprintf(key, sizeof key, "%zu", step);
    if (step)
        json_object_set_new(lineage->steps, key, json_integer((json_int_t)lineage->head));
}

/* `skipped_as` is NULL for a cell that runs. */
static void set_tags(json_t *cell, enum effect effect, const char *skipped_as)
{
    json_t *metadata = json_object_get(cell, "metadata");
    if (!skipped_as && effect == INTERRUPTED)
        skipped_as = "interrupted";
    json_object_del(cell, SKIPPED_AS);
    json_object_set_new(cell, SKIPPED_AS, json_string(skipped_as));
    if (skipped_as)
        json_object_set_new(metadata, "tags", json_pack("[ss]", SKIP_TAG, skipped_as));
    else if (effect == RAISED)
        json_object_set_new(metadata, "tags", json_pack("[s]", "raises-exception"));
    else
        json_object_del(metadata, "tags");
}

/* Goes up from both ends until they meet, so only the cells that change are visited. */
static void move_head(struct lineage *lineage, size_t target, const char *skipped_as)
{
    for (size_t from = lineage->head, to = target; from != to;) {
        size_t *later = from > to ? &from : &to;
        const struct node *node = node_at(lineage, *later);
        if (!node->is_shell)
            set_tags(node->cell, node->effect, later == &from ? skipped_as : NULL);
        *later = node->parent;
    }
    lineage->head = target;
    lineage->open_step = 0;
}

static cellkeep_status extend(struct lineage *lineage, struct node node, cellkeep_error **error)
{
    node.parent = lineage->head;
    node.step = node.step ? node.step : step_at(lineage, lineage->head);
    if (!buffer_append(&lineage->nodes, &node, sizeof node))
        return fail_memory(error);
    lineage->head = lineage->nodes.size / sizeof node;
    set_tags(node.cell, node.effect, NULL);
    return CELLKEEP_OK;
}

cellkeep_status notebook_add_to_state(cellkeep_notebook *notebook, json_t *cell,
                                      cellkeep_error **error)
{
    if (json_object_set_new(cell, STEP_FACTS, json_object()) < 0)
        return fail_memory(error);
    TRY(extend(&notebook->lineage, (struct node){.cell = cell}, error));
    note_step(&notebook->lineage, notebook->lineage.open_step);
    return CELLKEEP_OK;
}

/* The whole statements before the interrupted one can be replayed, in a cell of their own. */
static cellkeep_status add_finished_part(cellkeep_notebook *notebook, size_t index,
                                         cellkeep_error **error)
{
    AUTO(cellkeep_block) *block = cellkeep_notebook_make_block(notebook, index, error);
    if (!block)
        return CELLKEEP_INVALID;
    const char *code = cellkeep_block_code(block, NULL);
    const json_t *outputs = json_object_get(json_array_get(notebook->cells, index), "outputs");
    size_t size = statements_finished(code, outputs);
    if (!size)
        return CELLKEEP_OK;
    AUTO_FREE char *source = text_format(FINISHED_HEADING "%.*s", (int)size, code);
    json_t *cell = source ? notebook_make_cell(notebook, "code", source, strlen(source)) : NULL;
    if (json_array_insert_new(notebook->cells, index + 1, cell) < 0)
        return fail_memory(error);
    return notebook_add_to_state(notebook, cell, error);
}

static bool calls_jupyters_exit(const char *code)
{
    for (const char *at = code; *at; at++)
        if ((text_starts(at, "exit(") || text_starts(at, "quit(")) &&
            (at == code || strchr(" \t\n;:", at[-1])))
            return !text_starts(code, "%%");
    return false;
}

/* A replay must go no further than the block did, even if what failed then works now. */
static cellkeep_status limit_replay(cellkeep_notebook *notebook, size_t index, bool has_exited,
                                    cellkeep_error **error)
{
    AUTO(cellkeep_block) *block = cellkeep_notebook_make_block(notebook, index, error);
    if (!block)
        return CELLKEEP_INVALID;
    json_t *cell = json_array_get(notebook->cells, index);
    const char *code = cellkeep_block_code(block, NULL);
    size_t size = statements_begun(code, json_object_get(cell, "outputs"));
    AUTO_BUFFER source = BUFFER(GIB);
    buffer_add(&source, has_exited && calls_jupyters_exit(code) ? PLAIN_EXITS : "");
    buffer_append(&source, code, size);
    buffer_add(&source, code[size] ? UNREACHED_HEADING : "");
    for (const char *line = code + size; *line; line = source_next_line(line))
        buffer_printf(&source, "# %.*s", (int)(source_next_line(line) - line), line);
    if (source.failed ||
        json_object_set_new(cell, REPLAYED_AS, notebook_split_lines(source.data, source.size)) < 0)
        return fail_memory(error);
    return CELLKEEP_OK;
}

/* Why nothing of a block is in the state that followed it, or NULL. A result that 0.1.0 stored has
 * only its state to go by. */
static const char *why_without_effect(const cellkeep_result *result, const json_t *fields)
{
    const char *state = cellkeep_state_name(cellkeep_result_state(result));
    const char *effect = json_text_or(fields, "effect", state);
    if (cellkeep_result_outcome(result) == CELLKEEP_OUTCOME_UNSUPPORTED ||
        text_equals(effect, "not-run"))
        return "not-run";
    if (text_among(effect, "undone restored"))
        return "undone";
    return text_equals(effect, "lost") ? "state-lost" : NULL;
}

static enum effect effect_of(const cellkeep_result *result)
{
    cellkeep_outcome outcome = cellkeep_result_outcome(result);
    if (outcome > CELLKEEP_OUTCOME_ERROR)
        return INTERRUPTED;
    return outcome == CELLKEEP_OUTCOME_ERROR || cellkeep_result_exited(result) ? RAISED : RAN;
}

static json_t *facts_from(const json_t *fields)
{
    static const char *const names[] = {"index",
                                        "language",
                                        "state",
                                        "note",
                                        "status",
                                        "exit_code",
                                        "duration_ms",
                                        "changed_files",
                                        "deleted_files",
                                        "changes",
                                        "provenance",
                                        "outputs_complete",
                                        "changed_files_complete"};
    json_t *facts = json_object();
    for (size_t i = 0; i < COUNT(names); i++)
        json_object_set(facts, names[i], json_object_get(fields, names[i]));
    return facts;
}

static cellkeep_status add_effect(cellkeep_notebook *notebook, size_t index,
                                  const cellkeep_result *result, cellkeep_error **error)
{
    const char *language = cellkeep_result_language(result);
    struct node node = {.cell = json_array_get(notebook->cells, index),
                        .effect = effect_of(result),
                        .is_shell = *language && !notebook_is_in(notebook, language)};
    node.step = node.is_shell ? 0 : cellkeep_result_index(result);
    TRY(extend(&notebook->lineage, node, error));
    if (node.is_shell || node.effect == RAN || !notebook_is_in(notebook, "python"))
        return CELLKEEP_OK;
    return node.effect == RAISED
               ? limit_replay(notebook, index, cellkeep_result_exited(result), error)
               : add_finished_part(notebook, index, error);
}

cellkeep_status notebook_tag_cell(cellkeep_notebook *notebook, size_t index,
                                  const cellkeep_result *result, const json_t *fields,
                                  cellkeep_error **error)
{
    json_t *cell = json_array_get(notebook->cells, index);
    notebook_follow_step(notebook, (size_t)json_integer_value(json_object_get(fields, "parent")));
    if (cellkeep_result_state(result) == CELLKEEP_STATE_LOST)
        cellkeep_notebook_mark_restart(notebook);
    json_object_del(cell, REPLAYED_AS);
    if (json_object_set_new(cell, STEP_FACTS, facts_from(fields)) < 0)
        return fail_memory(error);
    const char *skipped_as = why_without_effect(result, fields);
    notebook->lineage.open_step = cellkeep_result_index(result);
    if (skipped_as)
        set_tags(cell, effect_of(result), skipped_as);
    else
        TRY(add_effect(notebook, index, result, error));
    note_step(&notebook->lineage, cellkeep_result_index(result));
    return CELLKEEP_OK;
}

cellkeep_status cellkeep_notebook_mark_checkpoint(cellkeep_notebook *notebook, const char *label,
                                                  cellkeep_error **error)
{
    struct lineage *lineage = &notebook->lineage;
    if (text_find_invalid(label, strlen(label)))
        return fail(error, CELLKEEP_INVALID, "the label is not UTF-8");
    if (json_object_set_new(lineage->checkpoints, label, json_integer((json_int_t)lineage->head)))
        return fail_memory(error);
    return CELLKEEP_OK;
}

cellkeep_status cellkeep_notebook_mark_rollback(cellkeep_notebook *notebook, const char *label,
                                                cellkeep_error **error)
{
    const json_t *node = json_object_get(notebook->lineage.checkpoints, label);
    if (!node)
        return fail(error, CELLKEEP_INVALID, "no checkpoint '%s' was marked in the notebook",
                    label);
    move_head(&notebook->lineage, (size_t)json_integer_value(node), "rolled-back");
    return CELLKEEP_OK;
}

void cellkeep_notebook_mark_restart(cellkeep_notebook *notebook)
{
    move_head(&notebook->lineage, EMPTY_KERNEL, "state-lost");
    notebook->lineage.has_gap = false;
}

void cellkeep_notebook_mark_step(cellkeep_notebook *notebook, size_t step)
{
    struct lineage *lineage = &notebook->lineage;
    size_t node;
    if (find_step(lineage, step, &node)) {
        move_head(lineage, node, "rolled-back");
    } else {
        lineage->has_gap = true;
        note_step(lineage, step);
    }
}

void notebook_follow_step(cellkeep_notebook *notebook, size_t step)
{
    const struct lineage *lineage = &notebook->lineage;
    size_t node;
    if (step && (!find_step(lineage, step, &node) ||
                 step_at(lineage, node) != step_at(lineage, lineage->head)))
        cellkeep_notebook_mark_step(notebook, step);
}

void notebook_settle_path(cellkeep_notebook *notebook)
{
    struct lineage *lineage = &notebook->lineage;
    for (; lineage->head != EMPTY_KERNEL; lineage->head = node_at(lineage, lineage->head)->parent)
        json_object_set(json_object_get(node_at(lineage, lineage->head)->cell, STEP_FACTS),
                        "is_on_path", json_true());
    buffer_free(&lineage->nodes);
    json_object_clear(lineage->checkpoints);
    json_object_clear(lineage->steps);
}

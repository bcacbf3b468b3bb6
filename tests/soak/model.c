#include "tests/soak/model.h"

static struct values only(long value)
{
    return (struct values){{value}, 1};
}

static bool holds(const struct values *values, long value)
{
    for (size_t i = 0; i < values->count; i++)
        if (values->possible[i] == value)
            return true;
    return false;
}

static void add(struct values *values, long value)
{
    assert_true(values->count < MAX_POSSIBLE);
    values->possible[values->count++] = value;
}

void model_forget(struct model *model)
{
    model->v = only(NO_VALUE);
}

void model_roll_back(struct model *model, const struct model *then)
{
    model->v = then->v;
    model->file = then->file;
}

/* One write of a fixed size, which a kill cannot cut in two. */
#define PYTHON_FILE                                                                                \
    "import os; os.makedirs('.model', exist_ok=True)\n"                                            \
    "with open(os.open('.model/v', os.O_RDWR | os.O_CREAT), 'r+b', 0) as f:\n"                     \
    "    old = int(f.read() or 0); f.seek(0); f.write(b'%20d' % v)\n"                              \
    "print('<' + f'file {v} {old}>', flush=True)\n"
#define SHELL_FILE                                                                                 \
    "mkdir -p .model; : >> .model/v; old=$(cat .model/v); printf %%20d %1$ld 1<> .model/v\n"       \
    "echo \"<file %1$ld $((old + 0))>\"\n%2$s"

const char *model_python(struct model *model, const char *body)
{
    if (model->undoes_files)
        body = format("%s%s", PYTHON_FILE, body);
    /* The marks are put together at run time, so that a traceback's source line is not one. */
    return format("old, v = globals().get('v', 0), %ld\n"
                  "print('<' + f'begin {v} {old}>', flush=True)\n%s\nprint('<' + f'end {v}>')",
                  ++model->token, body);
}

const char *model_shell(struct model *model, const char *body)
{
    if (model->undoes_files)
        body = format(SHELL_FILE, model->token + 1, body);
    return format("echo '<begin %1$ld -1>'\n%2$s\necho '<end %1$ld>'", ++model->token, body);
}

static void check_own_output(const struct model *model, const cellkeep_result *result)
{
    const char *marks[] = {"<begin ", "<end "}, *text = output(result);
    for (size_t i = 0; i < COUNT(marks); i++) {
        size_t count = 0;
        for (const char *at = text; (at = strstr(at, marks[i])); count++)
            REQUIRE(strtol(at += strlen(marks[i]), NULL, 10) == model->token && !count,
                    "misplaced output in <%s>", excerpt(text));
        REQUIRE(count || cellkeep_result_outcome(result) != CELLKEEP_OUTCOME_OK,
                "output is missing from <%s>", excerpt(text));
    }
    assert_null(text_find_invalid(text, strlen(text)));
    assert_in_range(strlen(text), 0, 34000);
    if (cellkeep_result_outcome(result) > CELLKEEP_OUTCOME_ERROR)
        closing_line(result);
}

/* The value that the block found, or -1 if it did not say. */
static long value_found(const struct model *model, const cellkeep_result *result, const char *word)
{
    const char *mark = format("<%s %ld ", word, model->token), *line = strstr(output(result), mark);
    char *end = NULL;
    long value = line ? strtol(line + strlen(mark), &end, 10) : -1;
    return end && *end == '>' ? value : -1;
}

static void check_file(struct model *model, const cellkeep_result *result)
{
    long found = value_found(model, result, "file");
    if (found >= 0) {
        REQUIRE(holds(&model->file, found), "the file had %ld, and should have had %ld: %s", found,
                model->file.possible[0], excerpt(output(result)));
        model->file = only(found);
    }
    const json_t *undo = json_object_get(fields(result), "file_undo");
    bool is_undone = json_is_null(json_object_get(undo, "problem"));
    /* A place that shares no folder takes its files with it. */
    bool is_sure = (profile_shares_folders() || !model->wounded) &&
                   !json_array_size(json_object_get(fields(result), "copy_problems"));
    if (cellkeep_result_state(result) == CELLKEEP_STATE_RESTORED && !model->wounded)
        REQUIRE(is_undone, "the files did not follow: %s", excerpt(output(result)));
    if (!is_undone && found >= 0 && is_sure)
        model->file = only(model->token);
    else if (!is_undone)
        add(&model->file, model->token);
}

void model_check(struct model *model, const cellkeep_result *result)
{
    check_own_output(model, result);
    if (model->undoes_files)
        check_file(model, result);
    assert_true(cellkeep_result_index(result) > model->index);
    model->index = cellkeep_result_index(result);
    cellkeep_state state = cellkeep_result_state(result);
    assert_int_equal(state == CELLKEEP_STATE_NONE, profile_has(COMMAND));

    bool lost_before = strstr(output(result), "earlier variables are gone");
    if (lost_before) {
        REQUIRE(model->wounded, "a kernel died by itself: %s", excerpt(output(result)));
        assert_int_equal(state, CELLKEEP_STATE_LOST);
        model_forget(model);
    }
    long found = value_found(model, result, "begin");
    if (found >= 0) {
        REQUIRE(holds(&model->v, found), "v was %ld, and should have been %ld: %s", found,
                model->v.possible[0], excerpt(output(result)));
        model->v = only(found);
    }

    bool python = text_equals(cellkeep_result_language(result), "python");
    if (state == CELLKEEP_STATE_NONE || (state == CELLKEEP_STATE_LOST && !lost_before))
        model_forget(model);
    else if (python && state == CELLKEEP_STATE_KEPT && found >= 0)
        model->v = only(model->token);
    else if (python && state != CELLKEEP_STATE_RESTORED)
        add(&model->v, model->token);
}

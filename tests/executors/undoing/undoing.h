/* What the tests of --undo-files share. */
#pragma once

#include "tests/harness/file_tree.h"

static inline const cellkeep_result *run_atomic_in(cellkeep_executor *executor,
                                                   const char *language, const char *code)
{
    cellkeep_block *block = new_block(language, code);
    cellkeep_block_set_atomic(block, true);
    return execute(executor, block);
}

/* Runs Python that then fails, in the way that the profile can undo. */
static inline const cellkeep_result *run_and_fail(cellkeep_executor *executor, const char *code)
{
    if (profile_has(STOCK))
        return run(executor, format("%s\n" CRASH, code));
    const cellkeep_result *result = run_atomic_in(executor, NULL, format("%s\n1 / 0", code));
    assert_text(cellkeep_result_error_name(result), "ZeroDivisionError");
    return result;
}

/* `answer` is a result's fields, or a rollback's answer. */
static inline json_t *undo_member(const json_t *answer, const char *name)
{
    return json_object_get(json_object_get(answer, "file_undo"), name);
}

/* The content of a displaced file, which must be where the note says. */
static inline const char *kept(const json_t *answer, const char *path)
{
    const char *folder = json_string_value(undo_member(answer, "kept_in"));
    REQUIRE(folder, "nothing was kept: %s", json_text_or(answer, "note", "no note"));
    assert_has(json_text_or(answer, "note", ""), folder);
    return read_file(format("%s/%s", folder, path));
}

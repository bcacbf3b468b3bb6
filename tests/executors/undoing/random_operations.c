/* Seeded file operations against each kind of undo. */
#include "tests/executors/undoing/undoing.h"
#include "tests/harness/random.h"

#define SEEDS (getenv("CELLKEEP_TEST_QUICK") ? 4 : 40)
#define ROUNDS 6
#define SHOW "show_tree('tree')\n"

static cellkeep_executor *executor;

static json_t *change(size_t count)
{
    return tree_shown(run(executor, format("%s" SHOW, scrambling("tree", count))));
}

/* Each file and link that was there is still, or is among those kept. */
static void check_nothing_is_destroyed(json_t *before, json_t *after, const json_t *answer)
{
    const char *folder = json_string_value(undo_member(answer, "kept_in")), *path;
    json_t *displaced = folder ? tree_here(format("%s/tree", folder), true) : NULL, *row;
    json_object_foreach(before, path, row) {
        const json_t *content = json_array_get(row, 1);
        REQUIRE(json_is_null(content) ||
                    json_equal(content, json_array_get(json_object_get(after, path), 1)) ||
                    json_equal(content, json_array_get(json_object_get(displaced, path), 1)),
                "%s was destroyed", path);
    }
}

static void check_undo(json_t *wanted, json_t *undone, const json_t *answer)
{
    assert_json(undo_member(answer, "problem"), "null");
    assert_same_tree(change(0), wanted);
    check_nothing_is_destroyed(undone, wanted, answer);
}

static void fail_at_random(json_t *wanted)
{
    const char *code = format("%s" SHOW "import sys; sys.stdout.flush()\n",
                              scrambling("tree", 1 + random_below(25)));
    size_t way = random_below(profile_has(STOCK) ? 1 : 3);
    const cellkeep_result *result =
        way == 0   ? run(executor, format("%simport time; time.sleep(0.1)\n" CRASH, code))
        : way == 1 ? run_and_fail(executor, code)
                   : run_atomic_in(executor, "sh", format("python - <<'END'\n%sEND\nfalse", code));
    check_undo(wanted, tree_shown(result), fields(result));
}

static void every_undo_gives_the_tree_back(void)
{
    json_t *tree = change(30), *named[2] = {NULL};
    for (int round = 0; round < ROUNDS; round++) {
        size_t which = random_below(COUNT(named));
        const char *label = format("label %zu", which);
        if (!profile_has(BUNDLED) || random_below(2)) {
            fail_at_random(tree);
        } else if (named[which]) {
            check_undo(named[which], tree, query(executor, CELLKEEP_QUERY_ROLLBACK, label));
            tree = named[which];
        } else {
            query(executor, CELLKEEP_QUERY_CHECKPOINT, label);
            named[which] = tree;
        }
        if (random_below(3))
            tree = change(random_below(10));
        test_is_alive();
    }
    /* The caller has the same files. */
    json_t *here = tree_here("work/tree", false), *row;
    const char *path;
    json_object_foreach(tree, path, row)
        assert_int_equal(json_array_size(row) > 2, json_object_get(here, path) != NULL);
    json_object_foreach(here, path, row)
        REQUIRE(json_object_get(tree, path), "the caller still has %s", path);
}

TEST(random_operations_are_undone)
{
    executor = start(SETTINGS(UNDOING, "max-output=1m"));
    for_seeds(SEEDS, every_undo_gives_the_tree_back);
}

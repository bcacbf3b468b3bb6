/* Steps that change many files at once. Each block's own file is in model.c. */
#include "tests/harness/file_tree.h"
#include "tests/harness/random.h"
#include "tests/soak/drive.h"
#include "tests/soak/steps.h"

/* Hidden, so that `changed_files` leaves it out. */
#define TREE ".tree"

static json_t *change_tree(size_t count)
{
    return tree_shown(
        drive((struct plan){format("%sshow_tree('" TREE "')", scrambling(TREE, count))}));
}

static void undo_changes_to_a_tree(void)
{
    if (!soak.model.undoes_files)
        return;
    json_t *tree = change_tree(random_below(8));
    const char *harm = scrambling(TREE, 1 + random_below(20));
    size_t way = random_below(profile_has(BUNDLED) ? 3 : profile_has(COMMAND) ? 2 : 1);
    if (way == 2) {
        struct model then = soak.model;
        query(soak.executor, CELLKEEP_QUERY_CHECKPOINT, "tree");
        drive((struct plan){harm});
        query(soak.executor, CELLKEEP_QUERY_ROLLBACK, "tree");
        model_roll_back(&soak.model, &then);
    } else {
        drive((struct plan){format("%s%s", harm, way ? "1 / 0" : CRASH), .atomic = way});
    }
    assert_same_tree(change_tree(0), tree);
}

const struct step file_steps[] = {
    {"undone tree", undo_changes_to_a_tree, 25},
    {0},
};

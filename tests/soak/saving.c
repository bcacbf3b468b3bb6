/* Steps that save the session, and resume it in a fresh kernel. */
#include "tests/harness/random.h"
#include "tests/soak/drive.h"
#include "tests/soak/steps.h"

static const char *save(bool with_work_dir)
{
    const char *path = in_scratch("soak.cellkeep");
    cellkeep_error **error = new_error();
    settle();
    REQUIRE(keep(cellkeep_executor_save(soak.executor, path, with_work_dir, NULL, 0, error), free),
            "%s", cellkeep_error_message(*error));
    return path;
}

/* The blocks that follow show that it has changed nothing. */
static void only_save(void)
{
    save(random_below(2));
}

static void save_and_resume(void)
{
    const char *path = save(false);
    struct values saved = soak.model.v;
    drive((struct plan){random_below(2) ? CRASH : "pass"});
    assert_succeeds(cellkeep_executor_restart, soak.executor);
    cellkeep_error **error = new_error();
    REQUIRE(keep(cellkeep_executor_resume(soak.executor, path, error), free), "%s",
            cellkeep_error_message(*error));
    soak.model.v = saved;
    assert_has(output(drive((struct plan){0})), "Resumed the session");
}

const struct step saving_steps[] = {
    {"save", only_save, 6},
    {"save and resume", save_and_resume, 6},
    {0},
};

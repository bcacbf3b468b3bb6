#include "tests/soak/holdings.h"

#include "tests/harness/random.h"
#include "tests/soak/drive.h"
#include "tests/soak/steps.h"

static const char *call(const char *code)
{
    if (!exists("work/holdings.py"))
        write_file("work/holdings.py", read_file(HOLDINGS_SOURCE));
    return format("import importlib; importlib.invalidate_caches(); import holdings\nholdings.%s",
                  code);
}

static void succeed(const char *code)
{
    assert_printed(drive((struct plan){call(code)}), NULL);
}

void check_holdings(void)
{
    if (soak.model.wounded)
        settle();
    succeed("check_threads(); holdings.abandon_moves()");
    assert_printed(drive((struct plan){"python holdings.py || exit", .shell = true}), NULL);
}

static const char *any_journal(void)
{
    return random_below(2) ? "'delete'" : "'wal'";
}

static void start_threads(void)
{
    succeed("start_threads(); holdings.check_threads()");
}

static void commit(void)
{
    const char *journal = any_journal();
    succeed(format("begin_move(%s)", journal));
    succeed(format("finish_move(%s)", journal));
}

/* The failed block touches the database or not, in a transaction that began before it or not. */
static void fail_beside_a_database(void)
{
    const char *journal = any_journal();
    succeed(format(random_below(2) ? "begin_move(%s)" : "working(%s)", journal));
    const char *touch = call(random_below(3) ? format("begin_move(%s)", journal) : "ROWS");
    if (profile_has(BUNDLED) && random_below(2))
        assert_int_equal(cellkeep_result_outcome(
                             drive((struct plan){format("%s\n1 / 0", touch), .atomic = true})),
                         CELLKEEP_OUTCOME_ERROR);
    else
        assert_ends(drive((struct plan){format("%s\n" CRASH, touch)}),
                    format("died 139 %s", killed_state()));
    succeed(format("finish_move(%s)", journal));
}

/* Under the container's 256 MiB, the second block fits only if its checkpoint gives way. */
static void replace_much_memory(void)
{
    assert_printed(drive((struct plan){"big = b'x' * (76 << 20)"}), NULL);
    assert_printed(drive((struct plan){"big = big.upper(); big = big.lower(); del big"}), NULL);
}

const struct step holding_steps[] = {
    {"threads", start_threads, 20, KERNEL},
    {"transaction", commit, 20, KERNEL},
    {"failure beside a database", fail_beside_a_database, 15, KERNEL},
    {"memory pressure", replace_much_memory, 5, KERNEL | DOCKER},
    {0},
};

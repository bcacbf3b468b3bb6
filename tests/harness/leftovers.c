#include "tests/harness/leftovers.h"

#include "tests/harness/processes.h"
#include "tests/harness/profile.h"
#include "tests/harness/scratch.h"

static bool expecting;
static size_t descriptors;

/* Empty if there are none. */
static const char *find_leftovers(void)
{
    if (count_processes(""))
        return keep(json_to_text(find_processes("")), free);
    if (*list_folder(getenv("TMPDIR")))
        return format("in TMPDIR, %s", list_folder(getenv("TMPDIR")));
    if (!profile_has(DOCKER) || !getenv("CELLKEEP_TEST_IMAGE"))
        return "";
    /* A test's containers are known by a volume that only they have. */
    return output_of(ARGV("docker", "ps", "--all", "--format", "container {{.ID}} {{.Status}}",
                          "--filter", format("volume=%s", scratch() + strlen("/tmp"))));
}

void assert_no_leftovers(double seconds)
{
    const char *left;
    WAIT_FOR(!*(left = find_leftovers()), seconds, "left behind: %s", left);
}

static void check(void *unused)
{
    (void)unused;
    expecting = false;
    if (test_is_abandoned)
        return;
    assert_no_leftovers(0.1 + slack());
    WAIT_FOR(count_descriptors() <= descriptors, 0.1 + slack(), "%zu descriptors have become %zu",
             descriptors, count_descriptors());
}

void expect_no_leftovers(void)
{
    if (expecting)
        return;
    expecting = true;
    descriptors = count_descriptors();
    keep(NULL, check);
}

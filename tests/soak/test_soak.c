/* A seeded mix of blocks and faults in one executor, with every result checked against a model.
 * CELLKEEP_SOAK_BLOCKS and CELLKEEP_SOAK_SEED set its length and its seed. */
#include "tests/harness/file_tree.h"
#include "tests/harness/random.h"
#include "tests/soak/drive.h"
#include "tests/soak/holdings.h"
#include "tests/soak/jumps.h"
#include "tests/soak/steps.h"

#include "support/remove.h"

#include <errno.h>
#include <malloc.h>
#include <sys/wait.h>

#define BLOCKS_PER_SESSION 400
#define MOST_PROCESSES 10
/* glibc counts its caches of freed memory as in use, unless they are off, as Meson has them.
 * And the first flood loads libcrypto, which keeps about 150 KB for good. */
#define MOST_HEAP_GROWTH ((getenv("GLIBC_TUNABLES") ? 200 : 1200) * KIB)

static const struct step *steps[48];
static size_t step_count, total_weight;

static unsigned long number_from(const char *variable, unsigned long fallback)
{
    const char *text = getenv(variable);
    return text ? strtoul(text, NULL, 10) : fallback;
}

static void add_steps(const struct step *step)
{
    for (; step->name; step++) {
        if (!profile_has(step->traits))
            continue;
        size_t place = random_below(step_count + 1);
        steps[step_count++] = steps[place];
        steps[place] = step;
        total_weight += step->weight;
    }
}

/* Every kind comes once, so that a short run misses none; after that they come by weight. */
static const struct step *choose_step(size_t number)
{
    if (number < step_count)
        return steps[number];
    const struct step **step = steps;
    for (size_t left = random_below(total_weight); left >= (*step)->weight; step++)
        left -= (*step)->weight;
    return *step;
}

static void empty_the_output_folder(void)
{
    char *names = keep(strdup(list_folder("out")), free);
    for (char *name; *(name = strsep(&names, " "));)
        remove_tree(in_scratch(format("out/%s", name)));
}

static size_t heap_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

/* Stops the executor, which must then hold no more than it did the first time. */
static void check_for_leaks(size_t descriptors, size_t *heap)
{
    size_t mark = keep_mark();
    settle();
    size_t held = json_array_size(jumps_held_steps());
    assert_in_range(count_processes(""), 1, MOST_PROCESSES + held);
    cellkeep_executor_stop(soak.executor);
    model_forget(&soak.model);
    soak.model.index = 0;
    assert_no_leftovers(0.1 + slack());
    assert_lacks(list_folder("work"), "tmp_code");
    assert_lacks(exists("undo") ? list_folder("undo") : "", ".copies");
    WAIT_FOR(waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) < 0 && errno == ECHILD,
             0.1 + slack(), "a child was not collected");
    WAIT_FOR(count_descriptors() <= descriptors, 0.1 + slack(), "descriptors leak");
    keep_release(mark);
    if (!*heap)
        *heap = heap_in_use();

    assert_in_range(heap_in_use(), 0, *heap + MOST_HEAP_GROWTH);
}

static cellkeep_executor *create_for_soak(bool undoes_files)
{
    cellkeep_options *options = options_for(
        profile, SETTINGS(format("grace=%g", SOAK_GRACE),
                          profile_has(DOCKER) || profile_has(KUBERNETES) ? "memory=256m" : NULL));
    if (undoes_files)
        apply_settings(options, SETTINGS(UNDOING));
    cellkeep_executor *executor = keep_executor(cellkeep_executor_new(options, NULL));
    assert_non_null(executor);
    return executor;
}

TEST(no_hang_no_wrong_result_and_no_leak)
{
    size_t blocks = number_from("CELLKEEP_SOAK_BLOCKS", 100), heap = 0, number = 0;
    unsigned long seed = number_from("CELLKEEP_SOAK_SEED", 1);
    random_seed(seed << 8 | profile->traits);
    add_steps(block_steps);
    add_steps(fault_steps);
    add_steps(file_steps);
    add_steps(holding_steps);
    add_steps(jump_steps);
    add_steps(saving_steps);
    soak.endings = parse("{}");
    cellkeep_executor *executors[] = {create_for_soak(false), create_for_soak(true)};
    /* Every other session undoes files. A short run has only one, so profiles begin differently. */
    soak.model = (struct model){.undoes_files = profile_has(BUNDLED) == profile_has(DOCKER),
                                .file = {{NO_VALUE}, 1}};
    model_forget(&soak.model);
    size_t descriptors = count_descriptors(), sessions = 0;

    while (soak.blocks < blocks || number < step_count) {
        soak.model.undoes_files = !soak.model.undoes_files;
        soak.executor = executors[soak.model.undoes_files];
        /* An executor's output directory stays open from its first start on. */
        descriptors += sessions++ < COUNT(executors);
        assert_succeeds(cellkeep_executor_start, soak.executor);
        for (size_t end = soak.blocks + BLOCKS_PER_SESSION;
             number < step_count || (soak.blocks < end && soak.blocks < blocks); number++) {
            size_t mark = keep_mark();
            const struct step *step = choose_step(number);
            test_context("seed %lu, step %zu (%s)", seed, number, step->name);
            test_is_alive();
            size_t faults = soak.faults;
            step->take();
            if (profile_has(KERNEL) && soak.faults != faults)
                check_holdings();
            empty_the_output_folder();
            keep_release(mark);
        }
        check_for_leaks(descriptors, &heap);
        remove_tree(in_scratch("undo"));
    }
    print_message("%s, seed %lu: %zu blocks: %s\n", profile->name, seed, soak.blocks,
                  (char *)keep(json_dumps(soak.endings, JSON_SORT_KEYS), free));
}

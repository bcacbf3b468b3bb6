/* Steps in which something goes wrong from outside. Signals go only to processes that carry this
 * test's mark, and to its own container. */
#include "tests/harness/random.h"
#include "tests/soak/drive.h"
#include "tests/soak/steps.h"

#include <signal.h>
#include <sys/resource.h>

#define BRIEF_SLEEP "import time; time.sleep(0.05)"

static void signal_one_of(const char *command_part, int number)
{
    json_t *processes = find_processes(command_part), *command;
    size_t chosen = random_below(json_object_size(processes));
    const char *pid;
    soak.model.wounded = true;
    json_object_foreach(processes, pid, command)
        if (chosen-- == 0)
            kill((pid_t)strtol(pid, NULL, 10), number);
}

/* For the bundled kernel it may be the front, the worker or a checkpoint. */
static void kill_python(void)
{
    signal_one_of("python", SIGKILL);
}

static void stop_python(void)
{
    signal_one_of("python", SIGSTOP);
}

static void tell_engine(const char *verb)
{
    soak.model.wounded = true;
    output_of(ARGV("docker", verb, json_text_or(describe(soak.executor), "container", NULL)));
}

static void kill_place(void)
{
    if (profile_has(DOCKER))
        tell_engine("kill");
    else
        signal_one_of("cellkeep-supervisor", SIGKILL);
}

static void pause_container(void)
{
    tell_engine("pause");
}

static void survive(void (*fault)(void))
{
    settle();
    const cellkeep_result *result =
        drive((struct plan){BRIEF_SLEEP, .fault = fault, .delay = random_seconds(0.1)});
    REQUIRE(cellkeep_result_outcome(result) == CELLKEEP_OUTCOME_OK ||
                cellkeep_result_outcome(result) == CELLKEEP_OUTCOME_DIED,
            "a kill gave <%s>", excerpt(output(result)));
    settle();
}

static void killed_kernel(void)
{
    survive(kill_python);
}

static void delete_pod(void)
{
    soak.model.wounded = true;
    output_of(ARGV(profile_cluster("admin"), "delete", "pod",
                   json_text_or(describe(soak.executor), "container", NULL)));
}

static void deleted_pod(void)
{
    survive(delete_pod);
}

static void killed_place(void)
{
    survive(kill_place);
}

static void freeze(void (*fault)(void))
{
    settle();
    const cellkeep_result *result =
        drive((struct plan){SLEEP, .timeout = 0.3, .fault = fault, .delay = random_seconds(0.2)});
    assert_int_equal(cellkeep_result_outcome(result), CELLKEEP_OUTCOME_TIMEOUT);
}

static void stopped_kernel(void)
{
    freeze(stop_python);
    /* If it was a checkpoint that got stopped, it is still there. */
    const char *pid;
    json_t *command, *processes = find_processes("python");
    json_object_foreach(processes, pid, command)
        kill((pid_t)strtol(pid, NULL, 10), SIGCONT);
    settle();
}

static void cut_engine_off(void)
{
    soak.model.wounded = true;
    output_of(ARGV(profile_engine("cut")));
}

static void cut_engine(void)
{
    freeze(cut_engine_off);
    output_of(ARGV(profile_engine("mend")));
    settle();
}

static void paused_container(void)
{
    freeze(pause_container);
    settle();
}

static void cut_cluster_off(void)
{
    soak.model.wounded = true;
    output_of(ARGV(profile_cluster("cut")));
}

static void cut_cluster(void)
{
    freeze(cut_cluster_off);
    output_of(ARGV(profile_cluster("mend")));
    settle();
}

static void out_of_memory(void)
{
    /* Four times the container's limit, and no more in case that is not enforced. */
    const cellkeep_result *result =
        drive((struct plan){"hog = [b'x' * 10 ** 7 for _ in range(100)]"});
    assert_ends(result, format("died 137 %s", killed_state()));
    assert_has(closing_line(result), "out of memory");
}

static struct rlimit usual_limit;
static int limited_resource;

static void lift_limit(void)
{
    setrlimit(limited_resource, &usual_limit);
}

/* Runs a block or two while this process is short of a resource, which comes back at some point. */
static void run_short_of(int resource, rlim_t limit, const char *body)
{
    settle();
    if (!random_below(3))
        assert_int_equal(cellkeep_result_outcome(drive((struct plan){CRASH})),
                         CELLKEEP_OUTCOME_DIED);
    getrlimit(limited_resource = resource, &usual_limit);
    setrlimit(resource, &(struct rlimit){limit, usual_limit.rlim_max});
    const cellkeep_result *result = drive(
        (struct plan){body, .fault = lift_limit, .delay = random_seconds(0.5), .may_fail = true});
    if (result && cellkeep_result_outcome(result) != CELLKEEP_OUTCOME_OK) {
        assert_ends(result, format("error 1 %s", kept_state()));
        assert_has(output(result), resource == RLIMIT_FSIZE ? "too large" : "open files");
    }
    settle();
}

static void full_disk(void)
{
    signal(SIGXFSZ, SIG_IGN);
    run_short_of(RLIMIT_FSIZE, random_below(2) * random_below(100000), "print('z' * 10 ** 6)");
}

static void no_descriptors(void)
{
    run_short_of(RLIMIT_NOFILE, 3 + random_below(count_descriptors() + 4), "print('z' * 10 ** 5)");
}

const struct step fault_steps[] = {
    {"killed kernel", killed_kernel, 8},
    {"killed container or supervisor", killed_place, 3},
    {"stopped kernel", stopped_kernel, 4},
    {"cut link to the engine", cut_engine, 8, REMOTE},
    {"paused container", paused_container, 2, DOCKER},
    {"out of memory", out_of_memory, 3, DOCKER},
    {"out of memory in a Pod", out_of_memory, 3, KUBERNETES},
    {"deleted Pod", deleted_pod, 3, KUBERNETES},
    {"cut link to the cluster", cut_cluster, 2, KUBERNETES},
    {"full disk", full_disk, 5},
    {"no descriptors", no_descriptors, 5},
    {0},
};

/* Runs a program's tests: PROGRAM [PROFILE] [PATTERN] [--share=K/N].
 *
 * With CELLKEEP_TEST_QUICK set, the Kth of N programs that share the tests runs only its part. */
#include "tests/harness/check.h"
#include "tests/harness/profile.h"
#include "tests/harness/scratch.h"

#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>

#define MAX_TESTS 256
/* A test that takes this long has hung, and aborts the program. */
#define MAX_SECONDS 240

static struct test {
    const char *name;
    void (*body)(void);
    unsigned traits;
} tests[MAX_TESTS];
static size_t test_count;
static timer_t watchdog;

void test_add(const char *name, void (*body)(void), unsigned traits)
{
    if (test_count == MAX_TESTS)
        abort();
    tests[test_count++] = (struct test){name, body, traits};
}

void test_is_alive(void)
{
    timer_settime(watchdog, 0, &(struct itimerspec){.it_value = {MAX_SECONDS}}, NULL);
}

static void run_one(void **state)
{
    test_is_alive();
    test_context("%s", "");
    /* Whatever a test does, it stays out of the user's own folders. */
    set_env("XDG_CACHE_HOME", in_scratch("cache"));
    set_env("TMPDIR", make_folder("tmp"));
    ((struct test *)*state)->body();
    /* Some releases check what was left behind, which is the test's failure. */
    keep_release(0);
}

static int clean_up(void **state)
{
    (void)state;
    test_is_abandoned = true;
    keep_release(0);
    test_is_abandoned = false;
    return 0;
}

#define SHARE_FLAG "--share="

struct share {
    size_t number, count;
};

static struct share parse_share(const char *text)
{
    char *slash;
    size_t number = strtoul(text, &slash, 10);
    if (!getenv("CELLKEEP_TEST_QUICK") || *slash != '/')
        return (struct share){1, 1};
    return (struct share){number, strtoul(slash + 1, NULL, 10)};
}

/* A test that needs these has not been run by the profiles that come first. */
static bool needs_this_profile(const struct test *test)
{
    return test->traits & (STOCK | DOCKER | UNSHARED);
}

int main(int count, char **arguments)
{
    const char *pattern = "*";
    struct share share = {1, 1};
    for (int i = 1; i < count; i++) {
        if (text_starts(arguments[i], SHARE_FLAG))
            share = parse_share(arguments[i] + strlen(SHARE_FLAG));
        else if (!profile_select(arguments[i]))
            pattern = arguments[i];
    }
    /* An environment that happens to be active must not choose the tests' Python. */
    unsetenv("VIRTUAL_ENV");
    unsetenv("CONDA_PREFIX");
    setvbuf(stdout, NULL, _IOLBF, 0);
    timer_create(CLOCK_MONOTONIC,
                 &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGABRT},
                 &watchdog);

    static struct CMUnitTest chosen[MAX_TESTS];
    size_t chosen_count = 0, fitting = 0;
    for (struct test *test = tests; test < tests + test_count; test++) {
        if (!profile_has(test->traits) || fnmatch(pattern, test->name, FNM_EXTMATCH) != 0)
            continue;
        if (fitting++ % share.count + 1 == share.number || needs_this_profile(test))
            chosen[chosen_count++] = (struct CMUnitTest){test->name, run_one, NULL, clean_up, test};
    }
    return !chosen_count || _cmocka_run_group_tests(*arguments, chosen, chosen_count, NULL, NULL);
}

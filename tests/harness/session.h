/* Executors of the profile under test, through the public API. They work in the scratch folder's
 * "work" and save to its "out". Each is freed when the test ends, and must leave nothing. */
#pragma once

#include "tests/harness/leftovers.h"
#include "tests/harness/options.h"
#include "tests/harness/processes.h"
#include "tests/harness/profile.h"
#include "tests/harness/scratch.h"

/* `settings` may be NULL. A text option's bare name puts its default back. */
cellkeep_options *options_for(const struct profile *of, const char *const *settings);
cellkeep_executor *keep_executor(cellkeep_executor *executor);
cellkeep_executor *create(const char *const *settings);
cellkeep_executor *start(const char *const *settings);
cellkeep_executor *start_as(const struct profile *of, const char *const *settings);
/* The error of a start that must fail. */
const cellkeep_error *failed_start(const char *const *settings);
/* `cellkeep run` with the profile's flags and then `arguments`, as a process of its own. */
struct child *spawn_command(const char *const *arguments);

#define assert_succeeds(call, ...)                                                                 \
    do {                                                                                           \
        cellkeep_error **error_ = new_error();                                                     \
        REQUIRE(call(__VA_ARGS__, error_) == CELLKEEP_OK, "%s", cellkeep_error_message(*error_));  \
    } while (0)

cellkeep_block *new_block(const char *language, const char *code);
const cellkeep_result *keep_result(cellkeep_result *result);
cellkeep_event *keep_event(cellkeep_event *event);
const cellkeep_result *execute(cellkeep_executor *executor, const cellkeep_block *block);
const cellkeep_result *run(cellkeep_executor *executor, const char *code);
const cellkeep_result *run_in(cellkeep_executor *executor, const char *language, const char *code);
/* The result of the block under way. */
const cellkeep_result *await_result(cellkeep_executor *executor);
json_t *query(cellkeep_executor *executor, cellkeep_query kind, const char *text);
/* The error of a query that must fail. */
const cellkeep_error *failed_query(cellkeep_executor *executor, cellkeep_query kind,
                                   const char *text);
json_t *describe(const cellkeep_executor *executor);

/* Code with which a block says that it has got to where it is meant to be stopped. */
#define READY "open('ready', 'w').close()\n"
#define SHELL_READY ": > ready\n"
#define SLEEP "import time; time.sleep(600)\n"
#define CRASH "import ctypes; ctypes.string_at(0)\n"
#define IGNORE_INTERRUPTS "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)\n"
/* Begins a block, and returns once it is ready. */
void begin_until_ready(cellkeep_executor *executor, const char *language, const char *code);
/* Runs a block that never ends into its timeout, again with a longer one if it was not ready. */
const cellkeep_result *run_past_deadline(cellkeep_executor *executor, const char *language,
                                         const char *code, double grace);
/* The harness's grace period: so long that no load makes an interrupt look ignored. */
#define LONG_GRACE 20

const char *output(const cellkeep_result *result);
json_t *fields(const cellkeep_result *result);
/* What the profile reports when the state is untouched, and when the kernel was killed. */
const char *kept_state(void);
const char *killed_state(void);

/* `wanted` is like "timeout 124 kept". */
#define assert_ends(result, wanted) check_end(HERE, result, wanted)
/* The block ends ok, and its output is `wanted` and at most a newline. */
#define assert_prints(executor, code, wanted) check_printed(HERE, run(executor, code), wanted)
#define assert_printed(result, wanted) check_printed(HERE, result, wanted)
#define assert_runs(executor, code) check_printed(HERE, run(executor, code), NULL)
void check_end(const char *file, int line, const cellkeep_result *result, const char *wanted);
void check_printed(const char *file, int line, const cellkeep_result *result, const char *wanted);
/* The last line of the output, which must be cellkeep's own. */
const char *closing_line(const cellkeep_result *result);

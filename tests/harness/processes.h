/* Starting programs, and finding the processes of one test, in containers too. */
#pragma once

#include "support/loop.h"
#include "tests/harness/check.h"

#include <sys/types.h>

/* How long to wait for something that is bound to happen. */
#define PATIENCE 60.0

/* Polls until `condition` holds; fails the test after `seconds`. */
#define WAIT_FOR(condition, seconds, ...)                                                          \
    for (int64_t give_up_ = clock_after(seconds); !end_look(begin_look() && (condition));          \
         usleep(10000))                                                                            \
    REQUIRE(clock_now() < give_up_, __VA_ARGS__)

extern bool test_is_waiting;

static inline bool begin_look(void)
{
    return test_is_waiting = true;
}

static inline bool end_look(bool found)
{
    test_is_waiting = false;
    return found;
}

/* Seconds added to each promised bound, for a busy machine: CELLKEEP_TEST_SLACK, else 3. */
double slack(void);
double seconds_since(int64_t begun);

/* NAME=VALUE. Processes that inherit it belong to this test. */
const char *process_mark(void);
/* The marked processes whose command line has `part`: from process ids to command lines. */
json_t *find_processes(const char *part);
size_t count_processes(const char *part);
/* A file of /proc/PID with spaces for NULs; empty if the process has gone. */
const char *process_file(pid_t pid, const char *name);
/* A field of /proc/PID/status, such as "VmHWM", in bytes. */
size_t process_memory(pid_t pid, const char *field);
size_t count_descriptors(void);

struct child {
    /* Zero once it has been waited for. */
    pid_t pid;
    /* The file that has its stdout and stderr. */
    const char *log;
};

/* Starts a marked program in a session of its own. It is killed when the test ends. */
struct child *spawn(const json_t *argv);
#define ARGV(...) argv_of((const char *const[]){__VA_ARGS__, NULL})
json_t *argv_of(const char *const *words);
/* Returns the status as a shell gives it. */
int child_wait(struct child *child);
/* Runs a program to its end, which must be a success, and returns what it printed. */
const char *output_of(const json_t *argv);

/* Declaring tests, and assertions that say what they saw.
 *
 * A failed assertion jumps out of its test, past any cleanup attribute. So what a test makes is
 * handed to keep(), and released when the test has ended. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* support/error.h has a function of this name */

#include "support/error.h"
#include "support/json.h"
#include "support/text.h"

/* A test for the profiles that have all of `traits` (see profile.h). */
#define TEST_ON(traits, name)                                                                      \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void add_##name(void)                                      \
    {                                                                                              \
        test_add(#name, name, traits);                                                             \
    }                                                                                              \
    static void name(void)
#define TEST(name) TEST_ON(0, name)

void test_add(const char *name, void (*body)(void), unsigned traits);

/* Tells the watchdog that a long test has not hung. */
void test_is_alive(void);
/* Set while cleaning up after a failure or a skip. */
extern bool test_is_abandoned;

/* Calls `release` with `object` after the test, latest first. */
void *keep(void *object, void (*release)(void *));
/* Releases all that was kept since keep_mark, for loops that would otherwise pile it up. */
size_t keep_mark(void);
void keep_release(size_t mark);

PRINTF(1) const char *format(const char *pattern, ...);
const char *repeat(const char *text, size_t times);
json_t *keep_json(json_t *value);
/* Parses JSON that is written with ' for ". */
json_t *parse(const char *text);
struct buffer *new_buffer(void);
/* Room for an error. */
cellkeep_error **new_error(void);

/* Named in the message of any failure, until the test ends. */
PRINTF(1) void test_context(const char *pattern, ...);
PRINTF(3) _Noreturn void fail_at(const char *file, int line, const char *pattern, ...);
#define FAIL(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define REQUIRE(condition, ...) ((condition) ? (void)0 : FAIL(__VA_ARGS__))
/* Skips the test, or fails it in CI, where nothing may be missing. */
_Noreturn void skip_for_lack_of(const char *what);

#define HERE __FILE__, __LINE__
#define assert_text(text, wanted) check_text(HERE, text, wanted)
#define assert_has(text, part) check_part(HERE, text, part, true)
#define assert_starts(text, start) check_start(HERE, text, start)
#define assert_lacks(text, part) check_part(HERE, text, part, false)
/* `wanted` is as for parse(). */
#define assert_json(value, wanted) check_json(HERE, value, wanted)
#define assert_error(error, status, part) check_error(HERE, error, status, part)

void check_text(const char *file, int line, const char *text, const char *wanted);
void check_start(const char *file, int line, const char *text, const char *start);
void check_part(const char *file, int line, const char *text, const char *part, bool present);
void check_json(const char *file, int line, const json_t *value, const char *wanted);
void check_error(const char *file, int line, const cellkeep_error *error, cellkeep_status status,
                 const char *part);
/* The start and end of a long text. */
const char *excerpt(const char *text);

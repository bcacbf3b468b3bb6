#pragma once

#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

static inline void assert_refused(cellkeep_error **error, const char *words)
{
    AUTO(cellkeep_error) *taken = TAKE(*error);
    assert_int_equal(cellkeep_error_status(taken), CELLKEEP_INVALID);
    if (!strstr(cellkeep_error_message(taken), words))
        fail_msg("\"%s\" lacks \"%s\"", cellkeep_error_message(taken), words);
}

/* Options as a command line spells them, NAME=VALUE for each record, are taken or are refused as
 * invalid with a reason: one by one, and then as a whole. */
#include "support/handles.h"
#include "tests/fuzz/fuzz.h"

static void require_reason(const cellkeep_error *error)
{
    const char *message = cellkeep_error_message(error);
    REQUIRE(cellkeep_error_status(error) == CELLKEEP_INVALID && *message &&
            !text_find_invalid(message, strlen(message)));
}

void fuzz(const char *data, size_t size)
{
    AUTO(cellkeep_options) *options = cellkeep_options_new();
    for (const char *end = data + size, *record; data < end;) {
        size_t length = take_record(&data, end, &record);
        AUTO_FREE char *name = strndup(record, length);
        char *value = name;
        strsep(&value, "=");
        AUTO(cellkeep_error) *error = NULL;
        if (cellkeep_options_parse(options, name, value, &error) != CELLKEEP_OK)
            require_reason(error);
    }
    double timeout = cellkeep_options_number(options, CELLKEEP_OPTION_TIMEOUT);
    double cap = cellkeep_options_number(options, CELLKEEP_OPTION_MAX_OUTPUT);
    REQUIRE(timeout >= 0 && timeout <= 1e9 && cap == (double)(size_t)cap);
    AUTO(cellkeep_error) *error = NULL;
    AUTO(cellkeep_executor) *executor = cellkeep_executor_new(options, &error);
    if (!executor)
        require_reason(error);
}

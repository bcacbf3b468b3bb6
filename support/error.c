#include "support/error.h"

#include "support/cleanup.h"
#include "support/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct cellkeep_error {
    cellkeep_status status;
    char *message;
};

static cellkeep_error no_memory = {CELLKEEP_NO_MEMORY, "out of memory"};

cellkeep_status fail_memory(cellkeep_error **error)
{
    if (error)
        *error = &no_memory;
    return CELLKEEP_NO_MEMORY;
}

__attribute__((format(printf, 4, 0))) static cellkeep_status
make_error(cellkeep_error **error, cellkeep_status status, const char *reason, const char *format,
           va_list arguments)
{
    char *made = NULL;
    if (!error)
        return status;
    if (vasprintf(&made, format, arguments) < 0)
        return fail_memory(error);
    AUTO_FREE char *start = made;
    AUTO_FREE char *whole = text_format("%s%s%s", start, reason ? ": " : "", reason ? reason : "");
    /* Messages quote paths and other programs, yet must fit into JSON. */
    size_t size = whole ? strlen(whole) : 0;
    while (size && whole[size - 1] == '\n')
        size--;
    AUTO_FREE char *message = whole ? text_valid_copy(whole, size, NULL) : NULL;
    cellkeep_error *failure = message ? malloc(sizeof *failure) : NULL;
    if (!failure)
        return fail_memory(error);
    *failure = (cellkeep_error){status, TAKE(message)};
    *error = failure;
    return status;
}

cellkeep_status fail(cellkeep_error **error, cellkeep_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    status = make_error(error, status, NULL, format, arguments);
    va_end(arguments);
    return status;
}

cellkeep_status fail_errno(cellkeep_error **error, cellkeep_status status, const char *format, ...)
{
    char room[128];
    const char *reason = strerror_r(errno, room, sizeof room);
    va_list arguments;
    va_start(arguments, format);
    status = make_error(error, status, reason, format, arguments);
    va_end(arguments);
    return status;
}

cellkeep_status fail_with(cellkeep_error **error, cellkeep_error **cause)
{
    cellkeep_status status = (*cause)->status;
    if (error)
        *error = TAKE(*cause);
    else
        cellkeep_error_free(TAKE(*cause));
    return status;
}

cellkeep_status cellkeep_error_status(const cellkeep_error *error)
{
    return error ? error->status : CELLKEEP_OK;
}

const char *cellkeep_error_message(const cellkeep_error *error)
{
    return error ? error->message : "";
}

void cellkeep_error_free(cellkeep_error *error)
{
    if (!error || error == &no_memory)
        return;
    free(error->message);
    free(error);
}

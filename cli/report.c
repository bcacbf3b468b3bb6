#include "cli/report.h"

#include "cli/signals.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>

/* Declares `text` as what a function's `format` and `...` give, or NULL. */
#define FORMAT_TEXT()                                                                              \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    AUTO_FREE char *text = format_list(format, arguments);                                         \
    va_end(arguments)

static bool as_json;
static int stdout_failure;

__attribute__((format(printf, 1, 0))) static char *format_list(const char *format,
                                                               va_list arguments)
{
    char *text;
    return vasprintf(&text, format, arguments) < 0 ? NULL : text;
}

void print_bytes(const char *data, size_t size)
{
    while (size && !stdout_failure) {
        ssize_t written = write(STDOUT_FILENO, data, size);
        if (written >= 0) {
            data += written;
            size -= (size_t)written;
        } else if (errno == EAGAIN) {
            /* Some parents, such as Node, hand on a pipe that does not block. */
            poll(&(struct pollfd){STDOUT_FILENO, POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            stdout_failure = errno;
            signals_stop(SIGPIPE);
        }
    }
}

void print_format(const char *format, ...)
{
    FORMAT_TEXT();
    if (text)
        print_bytes(text, strlen(text));
}

void print_json_text(char *json)
{
    AUTO_FREE char *line = json;
    if (!line) {
        print_format("{\"fatal\":\"out of memory\"}\n");
        return;
    }
    /* One write, with no copy of what may be megabytes. */
    size_t size = strlen(line);
    line[size] = '\n';
    print_bytes(line, size + 1);
}

void print_json(const json_t *value)
{
    print_json_text(json_to_text(value));
}

void report_notice(const char *format, ...)
{
    FORMAT_TEXT();
    dprintf(STDERR_FILENO, "cellkeep: %s\n", text ? text : "out of memory");
}

void report_as_json(void)
{
    as_json = true;
}

int report_error(const cellkeep_error *error)
{
    const char *message = cellkeep_error_message(error);
    report_notice("%s", message);
    if (as_json) {
        json_auto_t *fatal = json_pack("{ss}", "fatal", message);
        print_json(fatal);
    }
    switch (cellkeep_error_status(error)) {
    case CELLKEEP_INVALID:
    case CELLKEEP_UNSUPPORTED:
        return EXIT_USAGE;
    case CELLKEEP_CANCELLED:
        return EXIT_SIGNAL + SIGINT;
    default:
        return EXIT_CANNOT_START;
    }
}

int report_usage(const char *format, ...)
{
    FORMAT_TEXT();
    AUTO(cellkeep_error) *error = NULL;
    fail(&error, CELLKEEP_INVALID, "%s", text ? text : "out of memory");
    return report_error(error);
}

int report_exit_code(int code)
{
    if (stdout_failure && stdout_failure != EPIPE && signals_stopping() == SIGPIPE) {
        report_notice("cannot write to stdout: %s", strerror(stdout_failure));
        return EXIT_FAILURE;
    }
    return signals_stopping() ? EXIT_SIGNAL + signals_stopping() : code;
}

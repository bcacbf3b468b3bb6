/* Results to stdout, messages to stderr, and exit codes. */
#pragma once

#include "support/error.h"

#include <jansson.h>

enum {
    EXIT_USAGE = 2,
    EXIT_CANNOT_START = 126,
    /* Plus the signal's number. */
    EXIT_SIGNAL = 128,
};

/* These write to stdout at once. If it cannot be written, they call signals_stop(), so that the
 * verb winds up as after a signal. */
void print_bytes(const char *data, size_t size);
PRINTF(1) void print_format(const char *format, ...);
/* One line. */
void print_json(const json_t *value);
/* The same for JSON text, which it frees. NULL is reported as a lack of memory. */
void print_json_text(char *json);

/* A line on stderr, after "cellkeep: ". */
PRINTF(1) void report_notice(const char *format, ...);
/* From now on a failure is also a line {"fatal": MESSAGE} on stdout. */
void report_as_json(void);
/* Both tell of cellkeep's own failure, and return the exit code for it. */
int report_error(const cellkeep_error *error);
PRINTF(1) int report_usage(const char *format, ...);

/* What the process exits with, given the verb's code and any signal or failure of stdout. */
int report_exit_code(int code);

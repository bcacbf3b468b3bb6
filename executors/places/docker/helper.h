/* A program that works for this process, out of reach of its terminal. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* `stream` becomes its stdin and stdout, and `complaints` its stderr. Returns 0, with errno, on
 * failure. */
pid_t helper_start(const char *program, const char *const *argv, int stream, int complaints);
/* Kills and collects it, and sets `pid` to 0. */
void helper_end(pid_t *pid);

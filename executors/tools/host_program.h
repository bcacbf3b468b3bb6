/* A program of the caller's own, outside any place, with its three standard streams. A supervisor
 * stands over it (supervisor/one_program.h), so all that it starts ends with it or with us. */
#pragma once

#include "support/error.h"

#include <jansson.h>
#include <sys/types.h>

struct host_program {
    pid_t pid;
    /* None of them blocks. `input` is a socket. `output` ends only when all has ended. */
    int input, output, errors;
};

#define NO_HOST_PROGRAM ((struct host_program){0, -1, -1, -1})

/* `argv` is an array of strings. `additions` is an object of them, for an environment that is
 * otherwise what code gets on the host by default. */
cellkeep_status host_program_start(struct host_program *program, const char *folder,
                                   const json_t *argv, json_t *additions, cellkeep_error **error);
/* Ends its input. It is gone in under a second. */
void host_program_dismiss(const struct host_program *program);
/* Closes the descriptors. One that has not ended does so alone. */
void host_program_forget(struct host_program *program, bool has_ended);

/* Starting a program. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct spawning {
    /* A path, or a name on PATH. */
    const char *program;
    char *const *argv;
    /* NULL for this process's environment. */
    char *const *envp;
    /* Its stdin and stdout. */
    int stream;
    /* Its stderr; -1 for none. */
    int complaints;
    /* These become its descriptors from 3 on, and must lie above those. */
    const int *passed;
    int passed_count;
    /* Out of reach of the terminal, and of a signal to the caller's group or whole service. */
    bool is_detached;
};

/* Returns an errno. */
int spawn_program(pid_t *pid, const struct spawning *how);
/* Kills and collects a child, unless `pid` is 0, and sets that to 0. */
void spawn_end(pid_t *pid);

/* A verb's flags: parsing them, and the help made from them. */
#pragma once

#include "cellkeep.h"
#include "support/cleanup.h"

struct flag {
    const char *name;
    /* What the help calls its value; NULL if it takes none. */
    const char *value;
    const char *help;
    char letter;
};

struct usage {
    /* What follows "cellkeep " in the help's first line. */
    const char *synopsis;
    const char *about;
    /* Ends with an empty one. --help needs no entry, and one named "json" turns on {"fatal"}. */
    const struct flag *flags;
    /* Whether every executor option is a flag too. */
    bool executor_flags;
    size_t least_operands;
    size_t most_operands;
};

struct argument {
    /* The flag's long name; NULL for an operand. */
    const char *name;
    const char *value;
    bool is_executor_flag;
};

struct arguments {
    /* In the order given. */
    struct argument *items;
    size_t count;
    cellkeep_options *options;
    int exit_code;
};

#define AUTO_ARGUMENTS CLEANUP(arguments_free) struct arguments

/* False if the verb should return `exit_code`, the help or the mistake having been printed. */
bool arguments_parse(struct arguments *arguments, const struct usage *usage, int argc, char **argv);
void arguments_free(struct arguments *arguments);

bool arguments_have(const struct arguments *arguments, const char *name);
/* The last value given for a flag, or NULL. */
const char *arguments_value(const struct arguments *arguments, const char *name);
/* NULL past the last. */
const char *arguments_operand(const struct arguments *arguments, size_t index);

/* Refuses a name that does not end in .ipynb, so that a slip cannot overwrite a script. */
cellkeep_status arguments_check_notebook_name(const char *path, cellkeep_error **error);

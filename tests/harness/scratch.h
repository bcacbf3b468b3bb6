/* A folder and an environment that last for one test. Relative paths are below that folder. */
#pragma once

#include "tests/harness/check.h"

const char *scratch(void);
/* The absolute path. */
const char *in_scratch(const char *path);
/* Both make missing parents, and return the absolute path. */
const char *make_folder(const char *path);
const char *write_file(const char *path, const char *text);
const char *write_program(const char *path, const char *text);
void make_link(const char *path, const char *target);
const char *read_file(const char *path);
/* A link counts, wherever it leads. Only in WAIT_FOR does it look at far ends (far_folders.h). */
bool exists(const char *path);
/* The names in a folder, sorted, with a space after each. */
const char *list_folder(const char *path);

/* NULL unsets it. */
void set_env(const char *name, const char *value);

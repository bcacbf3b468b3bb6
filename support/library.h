/* Shared libraries that are loaded only when they are needed. */
#pragma once

#include <stdbool.h>

/* Fills `table`, a struct of one function pointer for each of `names`, which end with NULL. The
 * library stays loaded. `file` is a path, or a soname that stands whole in the source, where the
 * making of the wheel finds it. */
bool library_load(const char *file, const char *const *names, void *table);

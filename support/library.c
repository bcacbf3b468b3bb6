#include "support/library.h"

#include <dlfcn.h>
#include <string.h>

bool library_load(const char *file, const char *const *names, void *table)
{
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL), *function;
    for (; library && *names && (function = dlsym(library, *names)); names++)
        table = mempcpy(table, &function, sizeof function);
    return !*names;
}

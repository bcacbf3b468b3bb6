#include "support/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#ifdef CELLKEEP_BUNDLED
/* The loader expands $ORIGIN. packaging/wheel/make.py makes these files. */
#define NAME_PREFIX "$ORIGIN/load-"
#else
#define NAME_PREFIX ""
#endif

bool library_load(const char *file, const char *const *names, void *table)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, NAME_PREFIX "%s", file);
    void *library = dlopen(*file == '/' ? file : path, RTLD_NOW | RTLD_LOCAL), *function;
    for (; library && *names && (function = dlsym(library, *names)); names++)
        table = mempcpy(table, &function, sizeof function);
    return !*names;
}

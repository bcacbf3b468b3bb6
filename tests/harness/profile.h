/* The executors and kernels over which a suite is run. */
#pragma once

#include <stdbool.h>

enum trait {
    HOST = 1 << 0,
    DOCKER = 1 << 1,
    /* With DOCKER: on the engine of tests/beds/engine, by one way or the other. */
    REMOTE = 1 << 9,
    OVER_SSH = 1 << 10,
    COMMAND = 1 << 2,
    KERNEL = 1 << 3,
    STOCK = 1 << 4,
    BUNDLED = 1 << 5,
    PYTHON = 1 << 6,
    R = 1 << 7,
    /* In the place of unshared_place.c. */
    UNSHARED = 1 << 8,
    /* In a Pod on the cluster of tests/beds/cluster. */
    KUBERNETES = 1 << 11,
    SANDBOX = 1 << 12,
};

enum python {
    /* With ipykernel 7. */
    PYTHON_OF_VENV,
    /* With ipykernel 6. */
    PYTHON_OF_DEBIAN,
    PYTHON_NEWEST,
};

struct profile {
    const char *name;
    unsigned traits;
    /* A kernelspec's name, or NULL. */
    const char *kernel;
    enum python python;
};

#define DEBIAN_PYTHON "/usr/bin/python3"

extern const struct profile *profile;

/* NULL if there is none of that name. */
const struct profile *profile_find(const char *name);
bool profile_select(const char *name);
bool profile_has(unsigned traits);
bool profile_shares_folders(void);
/* These skip the test if what they name is missing. */
/* The path of one of that engine's scripts: "cut" or "mend". */
const char *profile_engine(const char *script);
const char *profile_python(const struct profile *of);
const char *profile_image(void);
/* The path of one of that cluster's scripts: "admin", "cut" or "mend". */
const char *profile_cluster(const char *script);

#include "tests/harness/profile.h"

#include "tests/harness/check.h"

#include <stdio.h>

static const struct profile profiles[] = {
    {"bundled", HOST | KERNEL | BUNDLED | PYTHON},
    {"ipykernel7", HOST | KERNEL | STOCK | PYTHON, "python3"},
    {"ipykernel6", HOST | KERNEL | STOCK | PYTHON, "python3", PYTHON_OF_DEBIAN},
    {"newest-bundled", HOST | KERNEL | BUNDLED | PYTHON, NULL, PYTHON_NEWEST},
    {"newest-ipykernel", HOST | KERNEL | STOCK | PYTHON, "python3", PYTHON_NEWEST},
    {"r", HOST | KERNEL | STOCK | R, "ir"},
    {"command", HOST | COMMAND | PYTHON},
    {"sandbox-bundled", SANDBOX | KERNEL | BUNDLED | PYTHON},
    {"sandbox-ipykernel", SANDBOX | KERNEL | STOCK | PYTHON, "python3"},
    {"sandbox-r", SANDBOX | KERNEL | STOCK | R, "ir"},
    {"sandbox-command", SANDBOX | COMMAND | PYTHON},
    {"kubernetes-bundled", KUBERNETES | KERNEL | BUNDLED | PYTHON},
    {"kubernetes-ipykernel", KUBERNETES | KERNEL | STOCK | PYTHON, "python3"},
    {"kubernetes-command", KUBERNETES | COMMAND | PYTHON},
    {"docker-bundled", DOCKER | KERNEL | BUNDLED | PYTHON},
    {"docker-ipykernel", DOCKER | KERNEL | STOCK | PYTHON, "python3"},
    {"docker-command", DOCKER | COMMAND | PYTHON},
    {"tls-bundled", DOCKER | REMOTE | KERNEL | BUNDLED | PYTHON},
    {"tls-ipykernel", DOCKER | REMOTE | KERNEL | STOCK | PYTHON, "python3"},
    {"tls-command", DOCKER | REMOTE | COMMAND | PYTHON},
    {"ssh-bundled", DOCKER | REMOTE | OVER_SSH | KERNEL | BUNDLED | PYTHON},
    {"ssh-command", DOCKER | REMOTE | OVER_SSH | COMMAND | PYTHON},
    {"unshared-bundled", UNSHARED | KERNEL | BUNDLED | PYTHON},
    {"unshared-ipykernel", UNSHARED | KERNEL | STOCK | PYTHON, "python3"},
    {"unshared-r", UNSHARED | KERNEL | STOCK | R, "ir"},
    {"unshared-command", UNSHARED | COMMAND | PYTHON},
};

const struct profile *profile = profiles;

const struct profile *profile_find(const char *name)
{
    for (size_t i = 0; i < COUNT(profiles); i++)
        if (text_equals(profiles[i].name, name))
            return &profiles[i];
    return NULL;
}

/* Only inside the test bed's network is that address the bed's. */
static void choose_engine(void)
{
    if (!getenv("CELLKEEP_TEST_ENGINE")) {
        fprintf(stderr, "run the profile %s with tests/beds/engine run\n", profile->name);
        exit(2);
    }
    setenv("DOCKER_HOST", profile_has(OVER_SSH) ? "ssh://remote" : "tcp://10.249.0.2:2376", 1);
    setenv("DOCKER_TLS_VERIFY", "1", 1);
}

bool profile_select(const char *name)
{
    const struct profile *found = profile_find(name);
    if (found)
        profile = found;
    if (found && profile_has(REMOTE))
        choose_engine();
    return found;
}

bool profile_has(unsigned traits)
{
    return (profile->traits & traits) == traits;
}

bool profile_shares_folders(void)
{
    return !(profile->traits & (UNSHARED | REMOTE | KUBERNETES));
}

static const char *need_variable(const char *name, const char *what)
{
    const char *value = getenv(name);
    if (!value)
        skip_for_lack_of(format("%s, named in %s", what, name));
    return value;
}

const char *profile_engine(const char *script)
{
    return format("%s/%s", need_variable("CELLKEEP_TEST_ENGINE", "the test engine"), script);
}

const char *profile_python(const struct profile *of)
{
    if (of->python == PYTHON_OF_DEBIAN)
        return DEBIAN_PYTHON;
    if (of->python == PYTHON_NEWEST)
        return need_variable("CELLKEEP_TEST_NEWEST_PYTHON", "the newest Python");
    return need_variable("CELLKEEP_TEST_PYTHON", "a Python with ipykernel 7");
}

const char *profile_image(void)
{
    return need_variable("CELLKEEP_TEST_IMAGE", "a Docker engine with the test image");
}

const char *profile_cluster(const char *script)
{
    return format("%s/%s", need_variable("CELLKEEP_TEST_CLUSTER", "the test cluster"), script);
}

/* The names under which people keep passwords and keys. Paths are absolute. */
#pragma once

#include <stdbool.h>

/* By the path's last part, or its last two. The file need not exist. */
bool credentials_are_at(const char *path);
/* Whether the folder holds some that are known only by its own name, as .docker/config.json is. */
bool credentials_depend_on(const char *folder);

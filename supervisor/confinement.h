/* What a sandbox needs beyond its namespaces. It holds for all that the supervisor starts. */
#pragma once

#include <stdbool.h>

/* Refuses the system calls that lead out of any namespace. */
bool confinement_filter_calls(void);
/* False, and no limit, where Linux would not count this sandbox's processes and those alone. */
bool confinement_limit_processes(unsigned long most);

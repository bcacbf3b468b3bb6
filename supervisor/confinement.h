/* What a sandbox needs beyond its namespaces. It holds for all that the supervisor starts. */
#pragma once

#include <stdbool.h>

/* Refuses to make a file setuid, and for root's user or group also setgid. */
bool confinement_refuse_setuid(void);
/* Refuses that, and the system calls that lead out of any namespace. */
bool confinement_filter_calls(void);
/* False, and no limit, where Linux would not count this sandbox's processes and those alone. */
bool confinement_limit_processes(unsigned long most);

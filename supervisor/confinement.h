/* What a sandbox needs beyond its namespaces. It holds for all that the supervisor starts. */
#pragma once

#include "support/buffer.h"

/* Refuses to make a file setuid, and for root's user or group also setgid. */
bool confinement_refuse_setuid(void);
/* Refuses that, and the system calls that lead out of any namespace. An isolated fork cannot make a
 * user namespace either, in which it would have capabilities. */
bool confinement_filter_calls(bool is_fork);
/* Appends a fork's seccomp program, for processes that enter it from outside. */
void confinement_write_forks_filter(struct buffer *program);
/* False, and no limit, where Linux would not count this sandbox's processes and those alone. */
bool confinement_limit_processes(unsigned long most);

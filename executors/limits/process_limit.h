/* --pids-limit, among isolated forks and their sources. `each` is its value. */
#pragma once

#include "executors/link/host_supervisor.h"

/* `change` is 1 for a fork that begins, and -1 for one that ends. */
void process_limit_count_fork(struct host_supervisor *fork, size_t each, int change);
/* For the processes that have entered a fork. */
void process_limit_renew(const struct host_supervisor *fork, size_t each);

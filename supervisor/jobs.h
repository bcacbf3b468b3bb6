/* The programs that the supervisor starts, and their output. */
#pragma once

#include "supervisor/common/protocol.h"
#include "supervisor/processes.h"

/* Output pipes are added to this epoll descriptor, with a pointer for jobs_forward as data. */
void jobs_open(int epoll);
void jobs_spawn(const struct packet *request, char *payload);
void jobs_adopt(uint32_t id, pid_t pid);
void jobs_settle(uint32_t id);
/* The job's own processes; none if it is unknown. */
struct runner_processes jobs_processes(uint32_t id);
void jobs_forward(void *pipe);
/* Collects every child that has ended, and reports those that were jobs. */
void jobs_reap(void);

/* The programs that the supervisor starts, and their output. */
#pragma once

#include "stream/protocol.h"
#include "supervisor/processes.h"

void jobs_spawn(const struct packet *request);
void jobs_adopt(uint32_t id, pid_t pid);
void jobs_settle(uint32_t id);
/* What their background processes print is thrown away from here on. */
void jobs_mute_ended(void);
/* The job's own processes; none if it is unknown. */
struct runner_processes jobs_processes(uint32_t id);
/* False if the packet is not credit for a job. */
bool jobs_take_credit(const struct packet *packet);
/* Collects every child that has ended, and reports those that were jobs. */
void jobs_reap(void);

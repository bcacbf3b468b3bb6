/* The out-of-memory kills in the supervisor's control group. */
#pragma once

void memory_watch(void);
/* Since the previous call. Zero where the group cannot be read. */
int memory_new_kills(void);

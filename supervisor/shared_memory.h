/* Caps a sandbox's files in memory, from outside it. */
#pragma once

/* `pid` is a process in the sandbox. Returns an exit code. */
int shared_memory_cap(const char *pid, const char *bytes);

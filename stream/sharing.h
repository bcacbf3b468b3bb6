/* The test of whether a container shares its two folders with the caller. Before its greeting, the
 * supervisor listens at a socket in its run folder, named for the device and inode of its work
 * directory. If the caller can connect to the one so named in its own, then both folders are the
 * same on both sides, and sockets cross. */
#pragma once

#include <stdbool.h>

/* The supervisor's half. The socket lasts as long as the process. */
void sharing_offer(const char *work_dir, const char *run_dir);
/* The caller's half. */
bool sharing_works(const char *work_dir, const char *run_dir);

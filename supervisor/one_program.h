/* Standing over one program of the caller's own, so that nothing of it outlives the caller.
 *
 * The program reads descriptor 0, a socket, and writes to what are at first descriptors 3 and 4.
 * When the socket is shut or the owner dies, it has a moment to end, then gets SIGTERM, and then
 * all below it is killed. */
#pragma once

/* Before the other descriptors are closed. */
void one_program_take_descriptors(void);
/* `owner` is a pidfd, or -1. Returns when nothing is left. */
void one_program_run(int owner, const char *folder, char **argv);

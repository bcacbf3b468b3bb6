/* A copy of the work directory, for a fork. It is made in the place and as the code's user, so it
 * has just what code can see there. */
#pragma once

/* Fills the folder `to`. Returns an errno, and then has printed the path at fault. */
int clone_work_dir(const char *from, const char *to);

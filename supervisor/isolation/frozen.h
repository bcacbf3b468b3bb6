/* An overlay's lower folder must not change, and the source goes on working. So its files are
 * frozen: copied once for all the forks that are made while they stay as they are. Each such
 * generation shares with the others every file that it has in common with them. */
#pragma once

#include "supervisor/isolation/copy.h"

/* Measures or copies all that is to be frozen, as copy_path does. */
typedef void (*frozen_filler)(struct copying *copying, int folder);

/* Opens the generation for the files as they are now. It lasts as long as `own_folder`. */
int frozen_open(const struct plan *plan, int own_folder, frozen_filler fill);

/* Lines that begin with a colon, which are for cellkeep and not for the kernel. */
#pragma once

#include "cli/drivers/driver.h"

bool commands_is_one(const char *line);
/* Prints its answer, or why it failed. */
void commands_run(struct driver *driver, const char *line);

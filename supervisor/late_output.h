/* What a job's background processes print after its end. They never wait for the library: what it
 * has no room for is dropped, oldest first, and counted. */
#pragma once

#include <stddef.h>

void late_output_write(const char *data, size_t size);
void late_output_add_credit(long amount);

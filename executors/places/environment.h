#pragma once

#include "cellkeep.h"
#include "support/buffer.h"

#include <jansson.h>

/* The variables that code may see, as an object: the caller's harmless ones, and those asked for.
 */
json_t *environment_for_code(const cellkeep_options *options);
/* Writes to an empty buffer which of those have lost a proxy's password, if any. */
void environment_tell_withheld(const cellkeep_options *options, struct buffer *out);
/* For a program that the user chose, such as a tool server: the harmless ones, and proxies whole.
 */
json_t *environment_for_own_program(void);
/* A string. The URL may lack its scheme. */
json_t *proxy_without_credentials(const char *url);
/* All of the caller's, likewise. */
json_t *environment_of_caller(void);
/* Adds a NAME=VALUE to such an object. */
void environment_put(json_t *env, const char *entry);

/* Files of NAME=value lines, as editors and dotenv libraries read them. */
#pragma once

#include "support/error.h"

#include <jansson.h>

/* Sets each variable in `env`. No error quotes the text, which holds secrets. */
cellkeep_status env_file_parse(const char *text, size_t size, json_t *env, cellkeep_error **error);

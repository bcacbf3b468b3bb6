/* The bundled kernel's files, among those that are embedded in the library. */
#pragma once

#include "support/embedded.h"

#include <jansson.h>

/* The folder that Python is given to run. */
#define BUNDLE_FOLDER "cellkeep_kernel"

/* The file's path below that folder, or NULL if it is not the kernel's. */
const char *bundle_name(const struct embedded_file *file);
/* A string that stands for all the code of ours that a kernel can have in its memory. */
json_t *bundle_digest(void);

/* The bundled kernel's files, among those that are embedded in the library. */
#pragma once

#include "support/embedded.h"

/* The folder that Python is given to run. */
#define BUNDLE_FOLDER "cellkeep_kernel"

/* The file's path below that folder, or NULL if it is not the kernel's. */
const char *bundle_name(const struct embedded_file *file);

/* Private folders for `pip install`, so that it works and the caller's environment stays as it is.
 *
 * In the stead of a virtual environment, code sees a folder of links to it, with a site-packages
 * that is empty but for a .pth file that adds the real one. Any other Python gets a private user
 * site, to which pip turns when it cannot write to the installation. */
#pragma once

#include "executors/places/sandbox/layout.h"

#define SANDBOX_USER_BASE SANDBOX_OWN_DIR "/packages"

/* False, with errno, on failure. */
bool packages_add_layers(struct layout *layout, const struct programs *programs);

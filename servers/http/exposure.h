/* Making sure that no owner's code can read the tokens, the TLS key or the other owners' folders.
 */
#pragma once

#include "servers/http/settings.h"

/* Of what all owners are shown. For a sandbox this starts one, and blocks. */
cellkeep_status exposure_check(const struct http_settings *settings, cellkeep_error **error);
/* Of one folder that code is given. */
cellkeep_status exposure_check_folder(const struct http_settings *settings, const char *folder,
                                      cellkeep_error **error);

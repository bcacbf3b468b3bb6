/* Saving a notebook in a work directory, where the session's code may have planted links. */
#pragma once

#include "support/error.h"

cellkeep_status export_save(const cellkeep_notebook *notebook, int work_dir, const char *path,
                            bool overwrite, cellkeep_error **error);

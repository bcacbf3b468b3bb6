/* Options, written as on the command line. */
#pragma once

#include "tests/harness/check.h"

/* A list of "name=value" and "flag" settings. */
#define SETTINGS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* `settings` may be NULL, and each of them must be accepted. */
cellkeep_options *new_options(const char *const *settings);
void apply_settings(cellkeep_options *options, const char *const *settings);
cellkeep_status apply_setting(cellkeep_options *options, const char *setting,
                              cellkeep_error **error);

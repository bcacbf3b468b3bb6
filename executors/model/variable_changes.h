/* What a block did to the variables, as its result tells it. */
#pragma once

#include <jansson.h>

/* Sets "changes", "changes_omitted" and "changes_summary" to what is fit to show of a kernel's
 * `account`, which may have any shape. With NULL, they say that nothing was compared. */
void variable_changes_set_fields(json_t *fields, const json_t *account);

#pragma once

#include <jansson.h>
#include <stdbool.h>

/* The labels by which a container is known as cellkeep's, made by this process under `name`. */
json_t *leftovers_labels(const char *name, const char *later_name, bool kept);
/* False too where that cannot be seen from here. */
bool leftovers_owner_is_gone(const json_t *labels);

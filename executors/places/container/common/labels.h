#pragma once

#include <jansson.h>
#include <stdbool.h>

#define LABEL "org.cellkeep."

/* Pids mean the same to two processes only if this is the same for both. To be freed. */
char *labels_pid_space(void);
/* The labels by which a container is known as cellkeep's, made by this process under `name`. */
json_t *labels_make(const char *name, const char *later_name, bool kept);
/* False too where that cannot be seen from here. */
bool labels_owner_is_gone(const json_t *labels);

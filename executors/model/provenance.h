/* A result's field "provenance": the files that its block read and created, and the packages that
 * it imported. */
#pragma once

#include <jansson.h>

/* Keeps only what is well formed of what the kernel said. Paths become relative to `work_dir`, as
 * code calls it, where they are inside it. */
void provenance_check(json_t *fields, const char *work_dir);
/* After the check. The paths are in the work directory. */
void provenance_add_created(json_t *fields, json_t *paths);

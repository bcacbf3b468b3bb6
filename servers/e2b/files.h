/* What the requests on files share. */
#pragma once

#include "servers/e2b/request.h"
#include "servers/e2b/shell.h"

/* With its NUL. */
#define STAGED_NAME_SIZE 40

/* The absolute path, to free; or NULL, with a refusal. `given` may be NULL. */
char *files_read_path(struct request *request, const char *given);
/* Has in_place.py carry out an operation. Takes over `arguments`. */
json_t *files_operate(struct shell *shell, const char *operation, const char *path,
                      json_t *arguments, struct refusal *refusal);
/* A name in the work directory, for a file on its way to or from another folder. */
void files_name_staged(char name[STAGED_NAME_SIZE]);

/* Kernelspecs: finding them, and turning one into a command. */
#pragma once

#include "support/error.h"

#include <jansson.h>

/* The folders that hold kernelspecs, first match first. `prefix` is the Python environment in use,
 * or NULL. */
json_t *kernelspec_folders(const char *prefix);
/* Just those that the user set up: JUPYTER_PATH and the user's data. */
json_t *kernelspec_own_folders(void);
/* An object from lower-case names to the kernelspecs' own folders. */
json_t *kernelspec_scan(const json_t *folders);
/* kernel.json, checked, with "resource_dir" added. */
json_t *kernelspec_read(const char *resource_dir, cellkeep_error **error);
json_t *kernelspec_parse(const char *resource_dir, const char *text, size_t size,
                         cellkeep_error **error);

/* Its argv with the placeholders filled in. A bare "python", with or without a version, becomes
 * `python`, unless NULL. */
json_t *kernelspec_argv(const json_t *spec, const char *connection_file, const char *python,
                        const char *prefix);
/* Its env as NAME=VALUE strings, with $NAME and ${NAME} taken from the object `variables`. */
json_t *kernelspec_env(const json_t *spec, const json_t *variables);
bool kernelspec_is_ipykernel(const json_t *spec);
/* As `ipykernel install` writes it: no wrapper, and nothing that could depend on where it starts.
 */
bool kernelspec_is_plain_ipykernel(const json_t *spec);
/* Whether its program is a Python, by a bare name or an absolute path. */
bool kernelspec_runs_python(const json_t *spec);
bool kernelspec_supports_curve(const json_t *spec);
/* Whether its argv leaves the choice of interpreter to the client. */
bool kernelspec_has_bare_python(const json_t *spec);
/* One inside an environment means that environment's Python by a bare "python". NULL otherwise. */
char *kernelspec_python_beside(const json_t *spec);

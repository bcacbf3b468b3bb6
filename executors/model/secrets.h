/* Which of the variables that code is given are secrets, and taking them out of text. Variables and
 * secrets are objects of strings, by name. */
#pragma once

#include "support/error.h"

#include <jansson.h>

/* In a secret's place stands $NAME. But code may have that for itself, and must not be run with a
 * blank in it, so there the blank is these around the name. */
#define BLANK_START "<secret $"
#define BLANK_END ">"

/* Those of --env and --secret. NULL options have none. */
json_t *variables_named(const cellkeep_options *options);
/* Those of cellkeep_options_add_inner_variable. Nothing outside the place may heed them. */
json_t *variables_inner(const cellkeep_options *options);
/* Both kinds, and all that --inherit-env would pass. */
json_t *variables_given(const cellkeep_options *options);

/* Those of --secret, and those that plainly are: by their name, or as a URL with a password. */
json_t *secrets_of(const cellkeep_options *options);
/* Refuses a value of --secret that is too short to be told from other text. */
cellkeep_status secrets_check(const cellkeep_options *options, cellkeep_error **error);
/* A copy of a JSON value with a blank for each secret in its strings; what holds none is shared. */
json_t *secrets_hide(json_t *secrets, json_t *value);
/* The same, with the blanks of code. */
json_t *secrets_hide_in_code(json_t *secrets, json_t *value);
/* For text, such as a record. A line that is JSON stays so, and its member "text" counts as code.
 */
char *secrets_replace(json_t *secrets, const char *text);

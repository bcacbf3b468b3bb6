/* The values of --env, which a saved file must not hold. They are an object of texts, by name. */
#pragma once

#include "cellkeep.h"
#include "support/buffer.h"

#include <jansson.h>
#include <stdint.h>

/* A shorter value, such as "1", would be found everywhere. */
#define SHORTEST_SECRET 8

json_t *secrets_of(const cellkeep_options *options);
size_t secrets_longest(json_t *secrets);
/* For each, 16 bits by which to know the same value again, and too few to tell what it is. */
json_t *secrets_make_checks(json_t *secrets, const char *salt);
/* Those that pass their check. */
json_t *secrets_that_match(json_t *secrets, const char *salt, const json_t *checks);
/* A copy with $NAME in the place of each, whether it is spelled plainly or as in JSON. */
char *secrets_replace(json_t *secrets, const char *text);
/* Zeroes each in `data`. For those that begin from `from` and before `to`, it appends to `blanks`
 * the "name", and as "offset" the place plus `base`. */
void secrets_blank(json_t *secrets, char *data, size_t size, size_t from, size_t to, uint64_t base,
                   json_t *blanks);

/* Blanks in a saved file, for the secrets of model/secrets.h. */
#pragma once

#include "executors/model/secrets.h"
#include "support/buffer.h"

#include <stdint.h>

size_t secrets_longest(json_t *secrets);
/* For each, 16 bits by which to know the same value again, and too few to tell what it is. */
json_t *secrets_make_checks(json_t *secrets, const char *salt);
/* What may fill a file's blanks: all that code is given, be it a secret now or not. */
json_t *secrets_for_resume(const cellkeep_options *options);
/* Those that pass their check. */
json_t *secrets_that_match(json_t *secrets, const char *salt, const json_t *checks);
/* Zeroes each in `data`. Those that begin from `from` and before `to` are noted in `blanks`, with
 * `base` added to their places. */
void secrets_blank(json_t *secrets, char *data, size_t size, size_t from, size_t to, uint64_t base,
                   json_t *blanks);
/* Writes them back in a file of `size` bytes. False if one is missing. */
bool secrets_fill(const json_t *secrets, int fd, uint64_t size, const json_t *blanks);
/* In a record from 0.1, a blank is $NAME, which would run. It gets its value back if that is among
 * the `matching`, and else becomes a blank of today's. False when out of memory. */
bool secrets_mend_record(const json_t *matching, const json_t *header, char **record);

/* The settings of pip.conf and uv.toml, as an object of strings under pip's names: "index-url",
 * "extra-index-url" and so on. A list has white space between its items. Nothing here reads files.
 */
#pragma once

#include <jansson.h>

/* Sets those of one section, over any that are there. */
void pip_conf_read(json_t *settings, const char *text, const char *section);
/* Adds those on indexes, after any that are there. Indexes that are only for the packages that name
 * them go into "explicit". */
void uv_toml_read(json_t *settings, const char *text);
/* Adds to the end of a list. */
void index_settings_append(json_t *settings, const char *key, const char *items, size_t size);

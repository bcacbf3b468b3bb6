/* Reading what the SDKs send, and writing what they read. Nothing here knows of a sandbox. */
#pragma once

#include "support/json.h"

#include <stdint.h>

/* Where programs for E2B expect to work. */
#define HOME_FOLDER "/home/user"
/* Of a sandbox, a context or a snapshot, with its NUL. */
#define ID_SIZE 21
/* As for MCP, so that a small request cannot take much memory. */
#define MAX_JSON_VALUES 10000
#define VARIABLES_RULE "variables must be texts without a NUL, and have names without a '='"

/* NULL if it is anything else, or has too many values. */
json_t *wire_read_object(const char *text, size_t size);
bool wire_is_id(const char *text);
/* A member that is a string without a NUL, or NULL. */
const char *wire_text(const json_t *object, const char *key);
/* Whether a member asks for anything: it is there, and is not null, false or empty. */
bool wire_asks(const json_t *object, const char *key);
/* Whether it is absent, null, or an object of texts that could be a process's variables. */
bool wire_are_variables(json_t *variables);

/* Whether the path fits a pattern in which one part may be '*'. That part is then in `name`, to
 * free. An API's version in front, as in /v2, is passed over. */
bool wire_match_route(const char *pattern, const char *path, char **name);
/* The absolute path, to free, with no "." or "..". One that is relative or begins with "~" is below
 * HOME_FOLDER. NULL if it is too long or not UTF-8. */
char *wire_read_path(const char *given);
/* Lends the same path as a process in the work directory names it, wherever that really is. */
const char *wire_path_in_place(const char *absolute);
/* A file's name as a form has it, to free. */
char *wire_read_form_name(const char *name);
/* A list's filter on metadata, as an object; or NULL. */
json_t *wire_read_filter(const char *query);

/* Times are in milliseconds since 1970. */
int64_t wire_now(void);
json_t *wire_write_time(int64_t time);
bool wire_read_time(const char *text, int64_t *time);

/* Takes the next message off a stream of Connect's envelopes. NULL at its end, or at a fault: then
 * `*data` is short of `end`. */
json_t *wire_take_envelope(const char **data, const char *end);
void wire_add_envelope(struct buffer *out, const json_t *message, bool is_last);

/* Takes the next number off a line that a sandbox has printed. 0 unless a command could have it. */
int wire_take_pid(const char **text);
/* Appends a space, and the text as one word of a shell. */
void wire_add_word(struct buffer *out, const char *text);
/* The same for each variable, as NAME=VALUE. */
void wire_add_assignments(struct buffer *out, json_t *variables);

/* A line of /execute's answer, from an nbformat output that has "data". */
json_t *wire_write_result(const json_t *output);

/* Snapshots: saved sessions in the owner's part of the store, each with a record beside it. */
#pragma once

#include "servers/e2b/request.h"

/* The record of the request's snapshot with that id or name, or NULL. It has the "terms" of its
 * sandbox. */
json_t *snapshots_find(const struct request *request, const char *name);
/* Opens its saved session, which then stays even if the snapshot is deleted; or -1. */
int snapshots_open(const struct request *request, const json_t *record);
/* Saves a sandbox that has been entered, to a file with no name; or -1. */
int snapshots_take_nameless(const struct request *request, struct refusal *refusal);

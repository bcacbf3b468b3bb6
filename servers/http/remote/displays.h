/* Gives a client the files that a block's output names, each once, as frames of the type "file".
 * One that is gone, or past a limit, is left out. `sent` is an object, which keeps the paths. */
#pragma once

#include "servers/http/remote/feed.h"

void displays_send_of_event(struct remote_feed *feed, json_t *sent, const cellkeep_event *event);
/* `folder` is the session's output directory, or NULL. */
void displays_send_of_result(struct remote_feed *feed, json_t *sent, const json_t *result,
                             const char *folder);

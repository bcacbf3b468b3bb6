/* A driver at the other end of a session's socket. */
#pragma once

#include "cli/drivers/driver.h"
#include "servers/socket/frames.h"
#include "sessions/record_export.h"

struct client {
    struct driver base;
    const char *name;
    struct peer peer;
    /* What each block's request says besides its language. */
    json_t *settings;
    /* When to give up on the session, or NEVER. */
    int64_t deadline;
    /* The latest reply was an error from a session that is still there. */
    bool was_refused;
    /* Takes the entries of an export. */
    struct record_reader reader;
};

/* Takes over `fd`. `name` is borrowed. */
struct client *client_new(const char *name, int fd, struct view *view, cellkeep_error **error);
struct client *client_connect(const char *name, struct view *view, cellkeep_error **error);
void client_free(struct client *client);
DEFINE_CLEANUP(client)

/* Sends a request and waits for its answer. Takes over `header`; it and `text` may be NULL. */
json_t *client_request(struct client *client, const char *type, json_t *header, const char *text,
                       cellkeep_error **error);
json_t *client_request_bytes(struct client *client, const char *type, json_t *header,
                             const char *body, size_t size, cellkeep_error **error);
/* The same, for a reply that need not be JSON. */
cellkeep_status client_exchange(struct client *client, const char *type, json_t *header,
                                const char *body, size_t size, struct socket_frame *reply,
                                cellkeep_error **error);
/* Has a notebook hide the session's secrets. */
cellkeep_status client_hide_secrets(struct driver *driver, cellkeep_notebook *notebook,
                                    cellkeep_error **error);
/* Has the session run the block in the background, and returns {"handle"}. With `after`, a handle,
 * it runs only if that block ends well; `may_fail` says that an error in this one counts as that.
 */
json_t *client_detach(struct driver *driver, const cellkeep_block *block, const char *after,
                      bool may_fail, cellkeep_error **error);

/* All that an operation has to say, as frames. It is kept, so that a client whose connection has
 * dropped can read on from any byte, and a slow one keeps no session waiting. What is large is on
 * disk, and counts as a download. One thread writes, and any number read. */
#pragma once

#include "servers/http/exchange.h"

#define FRAMES_TYPE "application/vnd.cellkeep.frames"

struct remote_feed;

/* A run of bytes: in memory, or with `data` NULL at the start of a file. */
struct piece {
    const char *data;
    size_t size;
    int fd;
};

/* The owner is borrowed. NULL when out of memory. */
struct remote_feed *remote_feed_new(struct owner *owner);
struct remote_feed *remote_feed_ref(struct remote_feed *feed);
void remote_feed_unref(struct remote_feed *feed);

/* These take over a frame's header, which has its "type". */

/* Adds a frame whose body is the pieces. After a failure, nothing of it is there. */
cellkeep_status remote_feed_add(struct remote_feed *feed, json_t *header,
                                const struct piece *pieces, size_t count, cellkeep_error **error);
/* Sees that a last frame of that size is within the limits. */
cellkeep_status remote_feed_make_room(struct remote_feed *feed, size_t size,
                                      cellkeep_error **error);
/* Adds the last frame, whatever the limits. It keeps a file open itself. */
void remote_feed_end(struct remote_feed *feed, json_t *header, struct piece body);
void remote_feed_end_with_error(struct remote_feed *feed, json_t *header,
                                const cellkeep_error *error);
/* With a frame that has only a type. */
void remote_feed_end_with_word(struct remote_feed *feed, const char *type);
bool remote_feed_has_ended(struct remote_feed *feed);

/* Responds with all from that byte on, as it comes. Keep a reference until the exchange ends. */
bool remote_feed_respond(struct remote_feed *feed, struct exchange *exchange, size_t offset,
                         const struct header *headers);

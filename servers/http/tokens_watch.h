/* Notices that the file of tokens has changed. It compares what the path leads to, since no event
 * tells of all the ways: an editor's rename, a Secret's links, another machine's write. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct fingerprint {
    unsigned char bytes[32];
};

struct tokens_watch {
    const char *path;
    /* At the last reading, and at the last look. */
    struct fingerprint taken, seen;
    int64_t next_look;
};

/* Call it just before the tokens are read. */
void tokens_watch_begin(struct tokens_watch *watch, const char *path);
/* Looks, if `next_look` has come. A change counts once two looks agree, so that a file which is
 * half written takes nobody's sessions. */
bool tokens_watch_has_changed(struct tokens_watch *watch);

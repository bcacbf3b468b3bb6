/* Sessions by name: each is a socket in a folder that only this user can enter. */
#pragma once

#include "support/error.h"

#include <jansson.h>
#include <sys/types.h>

#define MAX_NAME_SIZE 64

struct named_listener {
    int fd;
    char name[MAX_NAME_SIZE + 1];
    ino_t inode;
};

cellkeep_status address_check_name(const char *name, cellkeep_error **error);
/* A valid name that is close to the prefix and any text, and another one for each attempt. */
void address_make_name(char name[MAX_NAME_SIZE + 1], const char *prefix, const char *wish,
                       int attempt);
/* Claims the name, unless a live session has it. */
cellkeep_status address_listen(const char *name, struct named_listener *listener,
                               cellkeep_error **error);
/* Gives the name up. The descriptor, which another thread may be polling, is left open. */
void address_release(const struct named_listener *listener);
/* A connection that does not block, or -1. errno is EACCES if the caller was another user. */
int address_accept(const struct named_listener *listener);
/* A session that is gone is CELLKEEP_UNAVAILABLE. */
cellkeep_status address_connect(const char *name, int *fd, cellkeep_error **error);
/* Appends the names, in order; some may turn out to be gone. */
cellkeep_status address_list(json_t *names, cellkeep_error **error);
/* An empty file with no name, which only this user could ever open; or -1. */
int address_private_file(void);

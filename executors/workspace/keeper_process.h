/* A keeper on this machine, for a work directory that is the caller's own. It is outside the place,
 * so code in a closed one can reach neither it nor its copies. */
#pragma once

#include "stream/packet.h"
#include "support/loop.h"

#include <sys/types.h>

struct keeper_process {
    /* 0 while there is none, and then the rest means nothing. */
    pid_t pid;
    int fd;
    struct buffer incoming;
    size_t taken;
};

cellkeep_status keeper_process_start(struct keeper_process *keeper, struct loop *loop,
                                     cellkeep_error **error);
bool keeper_process_send(const struct keeper_process *keeper, struct packet request);
/* The packet lasts until the next call. Once the keeper has ended, it is UNDO_LOST. */
bool keeper_process_receive(struct keeper_process *keeper, struct packet *packet);
/* Asks it to finish its work, clear up and end. */
void keeper_process_dismiss(const struct keeper_process *keeper);
/* Lets go of it. One that has not ended goes on alone. */
void keeper_process_forget(struct keeper_process *keeper, struct loop *loop);

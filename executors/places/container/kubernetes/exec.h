/* Running the supervisor, or another program, in a Pod on an exec: what is attached to the main
 * process would also go to the Pod's log. */
#pragma once

#include "executors/places/container/kubernetes/pod.h"
#include "executors/places/container/kubernetes/websocket.h"

/* Blocks. `env` has the variables for the code, and gains the image's. They travel on the exec,
 * since many may read a Pod's description. `socket` is to be closed whatever this returns. */
cellkeep_status exec_supervisor(struct pod *pod, json_t *env, struct websocket *socket,
                                cellkeep_error **error);
/* Runs a command that writes one answer, after its size. Blocks. */
cellkeep_status exec_ask(struct pod *pod, const json_t *command, struct buffer *answer,
                         cellkeep_error **error);

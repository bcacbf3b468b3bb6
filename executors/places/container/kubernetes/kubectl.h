/* Running kubectl, under a supervisor on the host that ends it when this process dies. These calls
 * block, and are for one thread at a time. */
#pragma once

#include "executors/link/host_supervisor.h"
#include "executors/link/stream.h"

struct kubectl {
    /* Its folder, which only the owner can enter, has the proxy's socket. */
    struct host_supervisor *supervisor;
    struct loop loop;
    struct stream stream;
    struct job proxy;
    /* The end of what the proxy and its credential plugins have printed. */
    struct buffer log;
};

/* It must be closed, whatever this returns. */
cellkeep_status kubectl_open(struct kubectl *kubectl, cellkeep_error **error);
void kubectl_close(struct kubectl *kubectl);
/* Runs a command that prints JSON. `purpose` completes "cannot ...". */
cellkeep_status kubectl_run(struct kubectl *kubectl, const json_t *argv, const char *purpose,
                            json_t **answer, cellkeep_error **error);
/* Starts the command, and waits until it says that it serves. */
cellkeep_status kubectl_start_proxy(struct kubectl *kubectl, const json_t *argv,
                                    cellkeep_error **error);
/* Also brings the log up to date. */
bool kubectl_has_proxy(struct kubectl *kubectl);

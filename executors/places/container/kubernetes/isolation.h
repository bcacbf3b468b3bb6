/* Starting a Pod that is off the network, unless the option "network" opens it.
 *
 * A cluster whose network plugin has no policies accepts them all the same. So a process's first
 * Pod in a namespace, before any code is in it, connects to a listener in a second Pod. It is then
 * closed, and must no longer get through while the listener still answers. */
#pragma once

#include "executors/places/container/kubernetes/pod.h"

/* As pod_start. It blocks. */
cellkeep_status isolation_start_pod(struct pod *pod, const cellkeep_options *options,
                                    cellkeep_error **error);

/* The NetworkPolicies that close cellkeep's Pods, as in packaging/kubernetes/network-policy.yaml.
 */
#pragma once

#include "executors/places/container/kubernetes/pod.h"

/* Makes those that the namespace lacks, and refuses if its policies would not close this Pod.
 * `uid` gets that of cellkeep's own, which no other namespace or cluster has; it is to be freed. */
cellkeep_status policies_arrange(const struct pod *pod, char **uid, cellkeep_error **error);

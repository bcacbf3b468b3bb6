# cellkeep makes these two where a namespace lacks them.
#
# This closes its Pods to all traffic, in and out, unless they were started with --network. cellkeep
# itself needs none: it reaches them through the API server and the kubelet.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: cellkeep
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/managed-by: cellkeep
    matchExpressions:
      - {key: org.cellkeep.network, operator: NotIn, values: [open]}
  policyTypes: [Ingress, Egress]
---
# This lets a Pod that has no code yet reach cellkeep's listener, to check that closing it works.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: cellkeep-check
spec:
  podSelector:
    matchLabels: {org.cellkeep.network: checking}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/managed-by: cellkeep}
  egress:
    - to:
        - podSelector:
            matchLabels: {org.cellkeep.network: checking}

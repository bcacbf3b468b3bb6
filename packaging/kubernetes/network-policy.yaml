# Closes cellkeep's Pods to all traffic, in and out. cellkeep itself needs none: it reaches them
# through the API server and the kubelet. Where the cluster's network plugin enforces no policies,
# this is accepted and does nothing.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: cellkeep
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/managed-by: cellkeep
  policyTypes: [Ingress, Egress]

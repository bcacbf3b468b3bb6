# All that cellkeep needs, in the namespace of its Pods. Bind it to whoever runs cellkeep:
#   kubectl create rolebinding cellkeep --role cellkeep --user NAME --namespace NAMESPACE
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: cellkeep
rules:
  # Each Pod belongs to a Job, which the cluster removes once the Pod has ended.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, patch, list, delete, deletecollection]
  # The check of the network closes a running Pod, by changing a label.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch]
  # A WebSocket opens with a GET, for which newer clusters ask for `create` as well.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  # Why a Pod was refused, or is slow to start.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  # Those of network-policy.yaml, and any other that would open the Pods.
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, create]

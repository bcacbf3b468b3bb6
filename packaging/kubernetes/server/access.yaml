# Sessions have a namespace apart from the server's, since the right to make Jobs in a namespace is
# also the right to read its Secrets.
apiVersion: v1
kind: Namespace
metadata:
  name: cellkeep-server
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: Namespace
metadata:
  name: cellkeep-sessions
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: cellkeep, namespace: cellkeep-server}
---
# The Role is that of ../role.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: cellkeep, namespace: cellkeep-sessions}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: cellkeep}
subjects:
  - {kind: ServiceAccount, name: cellkeep, namespace: cellkeep-server}

# kubectl apply -n NAMESPACE -f deploy/rbac.yaml

# What submitted drivers run as. Executors get no account token at all.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hibana
---
# For a driver, in a pod or on your own machine.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hibana-driver
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, watch, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, list, patch, delete]
---
# For `hibana run --deploy-mode cluster`, `status`, `logs` and `kill`. Bind it and hibana-driver to your users.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hibana-submitter
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, get, list, patch, delete]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hibana-driver
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: hibana-driver
subjects:
  - kind: ServiceAccount
    name: hibana

apiVersion: v1
kind: ServiceAccount
metadata: { name: onit }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: onit }
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: onit }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: onit }
subjects:
  - { kind: ServiceAccount, name: onit }

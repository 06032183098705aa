# The namespace and the permissions for checking every webhook in the cluster. The account can change nothing, and cannot
# read Secrets.
apiVersion: v1
kind: Namespace
metadata: { name: webhook-status }
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: webhook-status, namespace: webhook-status }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: webhook-status }
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    verbs: [list]
  - { apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [list] }
  - { apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list] }
  - { apiGroups: [""], resources: [services], verbs: [list] }
  - { apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: webhook-status }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: webhook-status }
subjects: [{ kind: ServiceAccount, name: webhook-status, namespace: webhook-status }]

# This example gives a CRD conversion webhook a certificate that is valid for 90 days. The Job creates the first
# certificate, and the CronJob renews it 30 days before it expires.
#
# Your server must reload tls.crt and tls.key when they change. If it cannot, restart it within those 30 days.
apiVersion: v1
kind: Namespace
metadata: { name: conversion }
---
apiVersion: v1
kind: Service
metadata: { name: webhook, namespace: conversion }
spec:
  selector: { app: webhook }
  ports: [{ port: 8443 }]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.example.com
spec:
  group: example.com
  scope: Cluster
  names: { plural: widgets, kind: Widget }
  versions:
    - { name: v1, served: true, storage: true, schema: { openAPIV3Schema: { type: object } } }
    - { name: v2, served: true, storage: false, schema: { openAPIV3Schema: { type: object } } }
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        service: { name: webhook, namespace: conversion, port: 8443, path: /convert }
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: certgen, namespace: conversion }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: certgen, namespace: conversion }
rules:
  - { apiGroups: [""], resources: [secrets], resourceNames: [webhook-tls], verbs: [get, update] }
  - { apiGroups: [""], resources: [secrets], verbs: [create] } # RBAC cannot limit create by name.
  # After a renewal, the Job finds the server's pods to check that they have loaded the new certificate.
  - { apiGroups: [""], resources: [services], verbs: [list] }
  - { apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: certgen, namespace: conversion }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: certgen }
subjects: [{ kind: ServiceAccount, name: certgen, namespace: conversion }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: conversion-certgen }
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [widgets.example.com]
    verbs: [get, update]
  # Before it promotes a renewed certificate, the Job looks for other targets that use the same Secret.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    verbs: [list]
  - { apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [list] }
  - { apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: conversion-certgen }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: conversion-certgen }
subjects: [{ kind: ServiceAccount, name: certgen, namespace: conversion }]
---
apiVersion: batch/v1
kind: Job
metadata: { name: certgen, namespace: conversion }
spec:
  ttlSecondsAfterFinished: 600
  template:
    spec:
      serviceAccountName: certgen
      restartPolicy: OnFailure
      securityContext: { runAsNonRoot: true, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: ensure
          image: registry.example/webhook-certgen:0.2.0
          terminationMessagePolicy: FallbackToLogsOnError
          args:
            - ensure
            - --secret-name=webhook-tls
            - --secret-type=kubernetes.io/tls
            - --crds=widgets.example.com
            - --validity=90d
            - --probe=none # This Job runs with a deploy, and must not fail because of the old servers.
          securityContext:
            { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
---
apiVersion: batch/v1
kind: CronJob
metadata: { name: certgen, namespace: conversion }
spec:
  schedule: "17 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      activeDeadlineSeconds: 900 # A stuck run must not block all later ones.
      template:
        spec:
          serviceAccountName: certgen
          restartPolicy: Never # With Never and no TTL, the pod of a failed renewal is kept, so you can read its log.
          securityContext: { runAsNonRoot: true, seccompProfile: { type: RuntimeDefault } }
          containers:
            - name: ensure
              image: registry.example/webhook-certgen:0.2.0
              terminationMessagePolicy: FallbackToLogsOnError
              args:
                - ensure
                - --secret-name=webhook-tls
                - --secret-type=kubernetes.io/tls
                - --crds=widgets.example.com
                - --validity=90d
              securityContext:
                { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }

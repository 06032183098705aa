# This example creates the certificate of a validating webhook with two Argo CD hooks. In your Application, set the
# destination namespace to argocd-app, and add the sync option CreateNamespace=true.
#
# - A PreSync hook runs "create", so that the Secret exists before your pods start.
# - A Sync hook runs "patch", which waits for the webhook configuration and then sets its caBundle. A PostSync hook would
#   run only once the application is healthy, and the application may need the webhook to become healthy.
#
# By default, Argo CD deletes the previous hook just before it creates the next one.
#
# "argocd app rollback" runs no hooks, so a webhook configuration that it restores has no caBundle. Sync to the earlier
# revision instead.
apiVersion: v1
kind: Service
metadata: { name: webhook, namespace: argocd-app }
spec:
  selector: { app: webhook }
  ports: [{ port: 8443 }]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: argocd-app
webhooks:
  - name: configmaps.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    objectSelector:
      matchLabels: { call: argocd-app }
    rules:
      - { apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE] }
    clientConfig: # Do not set caBundle, even to an empty value. The Job owns that field.
      service: { name: webhook, namespace: argocd-app, port: 8443 }
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: certgen
  namespace: argocd-app
  annotations: { argocd.argoproj.io/hook: PreSync, argocd.argoproj.io/sync-wave: "-1" }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: certgen
  namespace: argocd-app
  annotations: { argocd.argoproj.io/hook: PreSync, argocd.argoproj.io/sync-wave: "-1" }
rules:
  - { apiGroups: [""], resources: [secrets], resourceNames: [webhook-tls], verbs: [get, update] }
  - { apiGroups: [""], resources: [secrets], verbs: [create] } # RBAC cannot limit create by name.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: certgen
  namespace: argocd-app
  annotations: { argocd.argoproj.io/hook: PreSync, argocd.argoproj.io/sync-wave: "-1" }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: certgen }
subjects: [{ kind: ServiceAccount, name: certgen, namespace: argocd-app }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: argocd-app-certgen
  annotations: { argocd.argoproj.io/hook: PreSync, argocd.argoproj.io/sync-wave: "-1" }
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [argocd-app]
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
metadata:
  name: argocd-app-certgen
  annotations: { argocd.argoproj.io/hook: PreSync, argocd.argoproj.io/sync-wave: "-1" }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: argocd-app-certgen }
subjects: [{ kind: ServiceAccount, name: certgen, namespace: argocd-app }]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: certgen-create
  namespace: argocd-app
  annotations: { argocd.argoproj.io/hook: PreSync }
spec:
  ttlSecondsAfterFinished: 600
  template:
    spec:
      serviceAccountName: certgen
      restartPolicy: OnFailure
      securityContext: { runAsNonRoot: true, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: create
          image: registry.example/webhook-certgen:0.2.0
          terminationMessagePolicy: FallbackToLogsOnError
          args:
            - create
            - --secret-name=webhook-tls
            - --host=webhook.argocd-app.svc
          securityContext:
            { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
---
apiVersion: batch/v1
kind: Job
metadata:
  name: certgen-patch
  namespace: argocd-app
  annotations: { argocd.argoproj.io/hook: Sync }
spec:
  ttlSecondsAfterFinished: 600
  template:
    spec:
      serviceAccountName: certgen
      restartPolicy: OnFailure
      securityContext: { runAsNonRoot: true, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: patch
          image: registry.example/webhook-certgen:0.2.0
          terminationMessagePolicy: FallbackToLogsOnError
          args:
            - patch
            - --secret-name=webhook-tls
            - --validating-name=argocd-app
            - --promote
          securityContext:
            { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }

# This example creates the certificate of a validating webhook with one Job. Its init container runs "create", which
# stores a new CA, certificate and key in the Secret webhook-tls. Its main container runs "patch", which sets the
# webhook's caBundle.
#
# The webhook server is not included. Its pods must have the label app=webhook, listen on port 8443, and mount the keys
# "cert" and "key" of the Secret.
#
# The commands and permissions are the same as in charts that use kube-webhook-certgen. They are enough to create the
# certificate. To renew it, the Job would also need the "update" permission on the Secret.
apiVersion: v1
kind: Namespace
metadata: { name: example }
---
apiVersion: v1
kind: Service
metadata: { name: webhook, namespace: example }
spec:
  selector: { app: webhook }
  ports: [{ port: 8443 }]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: example
webhooks:
  - name: configmaps.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    objectSelector:
      matchLabels: { call: example }
    rules:
      - { apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE] }
    clientConfig:
      service: { name: webhook, namespace: example, port: 8443 }
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: certgen, namespace: example }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: certgen, namespace: example }
rules:
  - { apiGroups: [""], resources: [secrets], resourceNames: [webhook-tls], verbs: [get] }
  - { apiGroups: [""], resources: [secrets], verbs: [create] } # RBAC cannot limit create by name.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: certgen, namespace: example }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: certgen }
subjects: [{ kind: ServiceAccount, name: certgen, namespace: example }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: example-certgen }
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [example]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: example-certgen }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: example-certgen }
subjects: [{ kind: ServiceAccount, name: certgen, namespace: example }]
---
apiVersion: batch/v1
kind: Job
metadata: { name: certgen, namespace: example }
spec:
  ttlSecondsAfterFinished: 600
  template:
    spec:
      serviceAccountName: certgen
      restartPolicy: OnFailure
      securityContext: { runAsNonRoot: true, seccompProfile: { type: RuntimeDefault } }
      initContainers:
        - name: create
          image: registry.example/webhook-certgen:0.2.0
          terminationMessagePolicy: FallbackToLogsOnError
          args:
            - create
            - --secret-name=webhook-tls
            - --host=webhook.example.svc
          securityContext:
            { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
      containers:
        - name: patch
          image: registry.example/webhook-certgen:0.2.0
          terminationMessagePolicy: FallbackToLogsOnError
          args:
            - patch
            - --secret-name=webhook-tls
            - --webhook-name=example
            - --patch-mutating=false
          securityContext:
            { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }

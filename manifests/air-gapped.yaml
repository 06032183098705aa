# This example creates the certificate of a validating webhook in an air-gapped cluster. The Job pulls its image from
# your registry mirror, and connects only to the API server. You can override the API server's address in API_ENDPOINT.
#
# Set the Job's image, and create the image pull secret "mirror" in the namespace air-gapped with
# "kubectl create secret docker-registry".
apiVersion: v1
kind: Namespace
metadata: { name: air-gapped }
---
apiVersion: v1
kind: Service
metadata: { name: webhook, namespace: air-gapped }
spec:
  selector: { app: webhook }
  ports: [{ port: 8443 }]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: air-gapped
webhooks:
  - name: configmaps.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    objectSelector:
      matchLabels: { call: air-gapped }
    rules:
      - { apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE] }
    clientConfig:
      service: { name: webhook, namespace: air-gapped, port: 8443 }
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: certgen, namespace: air-gapped }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: certgen, namespace: air-gapped }
rules:
  - { apiGroups: [""], resources: [secrets], resourceNames: [webhook-tls], verbs: [get, update] }
  - { apiGroups: [""], resources: [secrets], verbs: [create] } # RBAC cannot limit create by name.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: certgen, namespace: air-gapped }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: certgen }
subjects: [{ kind: ServiceAccount, name: certgen, namespace: air-gapped }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: air-gapped-certgen }
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [air-gapped]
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
metadata: { name: air-gapped-certgen }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: air-gapped-certgen }
subjects: [{ kind: ServiceAccount, name: certgen, namespace: air-gapped }]
---
apiVersion: batch/v1
kind: Job
metadata: { name: certgen, namespace: air-gapped }
spec:
  ttlSecondsAfterFinished: 600
  template:
    spec:
      serviceAccountName: certgen
      restartPolicy: OnFailure
      imagePullSecrets: [{ name: mirror }]
      securityContext: { runAsNonRoot: true, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: ensure
          image: mirror.example/tools/webhook-certgen:0.2.0
          terminationMessagePolicy: FallbackToLogsOnError
          args:
            - ensure
            - --secret-name=webhook-tls
            - --validating-name=air-gapped
            - --server=$(API_ENDPOINT)
            - --probe=none # This Job runs with a deploy, and must not fail because of the old servers.
          env: # Set a URL such as https://api.internal.example:6443, or leave it empty for the cluster's default.
            - { name: API_ENDPOINT, value: "" }
          securityContext:
            { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }

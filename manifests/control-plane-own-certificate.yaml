# This example injects the CA of a certificate that you already have into a mutating webhook and an aggregated API. As
# in control-plane.yaml, the Job runs on a control-plane node.
#
# The Secret webhook-tls must have the CA under the key ca.crt. Let cert-manager create the Secret, or create it yourself:
#
#   kubectl -n own-certificate create secret generic webhook-tls --from-file=ca.crt --from-file=tls.crt --from-file=tls.key
#
# The certificate must be valid for webhook.own-certificate.svc. The Job waits for the Secret, and never modifies it.
# Run the Job again whenever the CA changes.
apiVersion: v1
kind: Namespace
metadata: { name: own-certificate }
---
apiVersion: v1
kind: Service
metadata: { name: webhook, namespace: own-certificate }
spec:
  selector: { app: webhook }
  ports: [{ port: 8443 }]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: own-certificate
webhooks:
  - name: configmaps.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    objectSelector:
      matchLabels: { call: own-certificate }
    rules:
      - { apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE] }
    clientConfig:
      service: { name: webhook, namespace: own-certificate, port: 8443 }
---
# Do not set insecureSkipTLSVerify, so that the API server verifies this server too.
# The Job clears the field where it is still set.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1.own-certificate.example.com
spec:
  group: own-certificate.example.com
  version: v1
  groupPriorityMinimum: 100
  versionPriority: 100
  service: { name: webhook, namespace: own-certificate, port: 8443 }
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: certgen, namespace: own-certificate }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: certgen, namespace: own-certificate }
rules:
  - { apiGroups: [""], resources: [secrets], resourceNames: [webhook-tls], verbs: [get] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: certgen, namespace: own-certificate }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: certgen }
subjects: [{ kind: ServiceAccount, name: certgen, namespace: own-certificate }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: own-certificate-certgen }
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [own-certificate]
    verbs: [get, update]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1.own-certificate.example.com]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: own-certificate-certgen }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: own-certificate-certgen }
subjects: [{ kind: ServiceAccount, name: certgen, namespace: own-certificate }]
---
apiVersion: batch/v1
kind: Job
metadata: { name: certgen, namespace: own-certificate }
spec:
  ttlSecondsAfterFinished: 600
  template:
    spec:
      serviceAccountName: certgen
      restartPolicy: OnFailure
      hostNetwork: true
      affinity: # A nodeSelector would not do, because the label is "" with kubeadm and "true" with k3s and RKE2.
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{ key: node-role.kubernetes.io/control-plane, operator: Exists }]
      tolerations:
        - { key: node-role.kubernetes.io/control-plane, operator: Exists }
        - { key: node.kubernetes.io/not-ready, operator: Exists }
      securityContext: { runAsNonRoot: true, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: patch
          image: registry.example/webhook-certgen:0.2.0
          terminationMessagePolicy: FallbackToLogsOnError
          args:
            - patch
            - --secret-name=webhook-tls
            - --mutating-name=own-certificate
            - --apiservice-name=v1.own-certificate.example.com
            - --timeout=5m
          env: # Use the node's own API server. Its certificate must cover the node's address, as kubeadm's does.
            - { name: KUBERNETES_SERVICE_HOST, valueFrom: { fieldRef: { fieldPath: status.hostIP } } }
            - { name: KUBERNETES_SERVICE_PORT, value: "6443" }
          securityContext:
            { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }

# This example creates one certificate for a mutating webhook and an aggregated API. The Job runs on a control-plane node.
# It needs neither the pod network nor the "kubernetes" Service, so it can run while the cluster is still starting.
#
# "ensure" needs no --host. It reads the Service's name from the webhook configuration and the APIService.
apiVersion: v1
kind: Namespace
metadata: { name: on-node }
---
apiVersion: v1
kind: Service
metadata: { name: webhook, namespace: on-node }
spec:
  selector: { app: webhook }
  ports: [{ port: 8443 }]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: on-node
webhooks:
  - name: configmaps.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    objectSelector:
      matchLabels: { call: on-node }
    rules:
      - { apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE] }
    clientConfig:
      service: { name: webhook, namespace: on-node, port: 8443 }
---
# Do not set insecureSkipTLSVerify, so that the API server verifies this server too.
# The Job clears the field where it is still set.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1.on-node.example.com
spec:
  group: on-node.example.com
  version: v1
  groupPriorityMinimum: 100
  versionPriority: 100
  service: { name: webhook, namespace: on-node, port: 8443 }
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: certgen, namespace: on-node }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: certgen, namespace: on-node }
rules:
  - { apiGroups: [""], resources: [secrets], resourceNames: [webhook-tls], verbs: [get, update] }
  - { apiGroups: [""], resources: [secrets], verbs: [create] } # RBAC cannot limit create by name.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: certgen, namespace: on-node }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: certgen }
subjects: [{ kind: ServiceAccount, name: certgen, namespace: on-node }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: on-node-certgen }
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [on-node]
    verbs: [get, update]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1.on-node.example.com]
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
metadata: { name: on-node-certgen }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: on-node-certgen }
subjects: [{ kind: ServiceAccount, name: certgen, namespace: on-node }]
---
apiVersion: batch/v1
kind: Job
metadata: { name: certgen, namespace: on-node }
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
        - name: ensure
          image: registry.example/webhook-certgen:0.2.0
          terminationMessagePolicy: FallbackToLogsOnError
          args:
            - ensure
            - --secret-name=webhook-tls
            - --mutating-name=on-node
            - --apiservice-name=v1.on-node.example.com
            - --probe=none # This Job runs with a deploy, and must not fail because of the old servers.
          env: # Use the node's own API server. Its certificate must cover the node's address, as kubeadm's does.
            - { name: KUBERNETES_SERVICE_HOST, valueFrom: { fieldRef: { fieldPath: status.hostIP } } }
            - { name: KUBERNETES_SERVICE_PORT, value: "6443" }
          securityContext:
            { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }

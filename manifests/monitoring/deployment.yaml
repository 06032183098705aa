# This Deployment checks every admission webhook, APIService and conversion webhook once a minute, and serves the results
# as metrics. It connects to each server, and verifies the certificate that the server presents.
#
# Set the image before you apply this file.
apiVersion: apps/v1
kind: Deployment
metadata: { name: webhook-status, namespace: webhook-status }
spec:
  replicas: 1
  selector:
    matchLabels: { app.kubernetes.io/name: webhook-certgen, app.kubernetes.io/component: status }
  template:
    metadata:
      labels:
        {
          app.kubernetes.io/name: webhook-certgen,
          app.kubernetes.io/component: status,
          sidecar.istio.io/inject: "false",
        }
      annotations: { linkerd.io/inject: disabled }
    spec:
      serviceAccountName: webhook-status
      nodeSelector: { kubernetes.io/os: linux }
      securityContext: { runAsNonRoot: true, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: status
          image: registry.example/webhook-certgen:0.2.0
          terminationMessagePolicy: FallbackToLogsOnError
          args: [status, --all, --probe=auto, --interval=1m, "--listen=:19477"]
          ports: [{ name: metrics, containerPort: 19477 }]
          readinessProbe: { httpGet: { path: /readyz, port: metrics }, periodSeconds: 5, timeoutSeconds: 10 }
          livenessProbe: { httpGet: { path: /healthz, port: metrics }, periodSeconds: 20, timeoutSeconds: 10 }
          resources: { requests: { cpu: 100m, memory: 128Mi }, limits: { memory: 256Mi } }
          securityContext:
            { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }

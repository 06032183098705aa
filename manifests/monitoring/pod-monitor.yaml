# This makes the Prometheus operator scrape the Deployment in deployment.yaml, and every Deployment that runs
# "ensure --interval". The pods of Jobs have the same label but no port, so they are not scraped.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: { name: webhook-certgen, namespace: webhook-status }
spec:
  namespaceSelector: { any: true }
  selector:
    matchLabels: { app.kubernetes.io/name: webhook-certgen }
  podMetricsEndpoints: [{ port: metrics, path: /metrics }]

# Apply this NetworkPolicy if the Job runs in a namespace that denies traffic by default. It allows only the connections
# that the Job needs. First replace the namespace, the API server's address, and the label and port of your server.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: webhook-certgen, namespace: example }
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: webhook-certgen }
  policyTypes: [Ingress, Egress]
  ingress:
    # With --interval, this rule lets Prometheus scrape the metrics. Replace the namespace with that of your Prometheus.
    # The kubelet's probes need no rule, because a pod can always be reached from its own node.
    - from: [{ namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: monitoring } } }]
      ports: [{ port: metrics, protocol: TCP }]
  egress:
    # Use the addresses of the API servers themselves, not of their Service. To list them, run:
    #   kubectl get endpointslice kubernetes --namespace default
    - to: [{ ipBlock: { cidr: 192.0.2.10/32 } }]
      ports: [{ port: 6443, protocol: TCP }]
    # The next two rules let the Job check which certificate your server presents. Without them, the Job never drops a
    # previous CA unless you pass --force, and it cannot notice a server that has not loaded a renewed certificate.
    - to:
        - namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: kube-system } }
          podSelector: { matchLabels: { k8s-app: kube-dns } }
      ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    - to: [{ podSelector: { matchLabels: { app: webhook } } }]
      ports: [{ port: 8443, protocol: TCP }]

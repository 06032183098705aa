# The egress that the Job needs in a namespace that denies all by default. Put in your namespace and addresses.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: webhook-certgen, namespace: example }
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: webhook-certgen }
  policyTypes: [Egress]
  egress:
    # The API servers themselves, not their Service: kubectl get endpointslice kubernetes --namespace default
    - to: [{ ipBlock: { cidr: 192.0.2.10/32 } }]
      ports: [{ port: 6443, protocol: TCP }]
    # Only for a drop, which asks your server by its Service's name. Without these two it drops unasked.
    - to:
        - namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: kube-system } }
          podSelector: { matchLabels: { k8s-app: kube-dns } }
      ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    - to: [{ podSelector: { matchLabels: { app: webhook } } }]
      ports: [{ port: 8443, protocol: TCP }]

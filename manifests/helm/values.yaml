certgen:
  image: registry.example/webhook-certgen:0.1.0
  imagePullSecrets: []
  resources: {}
  tolerations: []
  nodeSelector: {}
  podLabels: {}
  # A merge patch for the Job, such as { spec: { template: { spec: { priorityClassName: high } } } }.
  overrides: {}
  # Empty means 100 years. A short lifetime, such as 90d, also needs a schedule, such as "17 3 * * *".
  validity: ""
  schedule: ""
  # For a server that does not reload its certificate, such as [deployment/webhook].
  restart: []
  dropPreviousAfter: ""

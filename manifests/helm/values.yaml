certgen:
  image: registry.example/webhook-certgen:0.2.0
  imagePullSecrets: []
  resources: {}
  tolerations: []
  nodeSelector: {}
  podLabels: {}
  # This is a merge patch for the Job, such as { spec: { template: { spec: { priorityClassName: high } } } }.
  overrides: {}
  # The certificate is valid for 100 years by default. If you set a short validity such as 90d, also set a schedule
  # such as "17 3 * * *". The schedule adds a CronJob that renews the certificate.
  validity: ""
  schedule: ""
  # You can set an interval such as 10s instead of a schedule. It adds a Deployment that renews the certificate, and
  # that also restores the caBundle if something removes it.
  interval: ""
  # If your server does not reload its certificate, list its workload here, such as [deployment/webhook]. The workload
  # is then restarted after each renewal.
  restart: []
  # Set a duration such as 7d to remove the previous CA from the caBundle that long after a renewal.
  dropPreviousAfter: ""

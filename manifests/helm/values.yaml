certgen:
  image: registry.example/webhook-certgen:0.2.0
  imagePullSecrets: []
  resources: {}
  tolerations: []
  nodeSelector: {}
  podLabels: {}
  # This is a merge patch for the Job, such as { spec: { template: { spec: { priorityClassName: high } } } }.
  overrides: {}
  # The certificate is valid for 100 years by default. A validity under ten years, such as 90d, adds a daily CronJob
  # that renews the certificate. You can set another schedule such as "17 3 * * *", or none to leave the CronJob out.
  validity: ""
  schedule: ""
  # You can set an interval such as 10s instead of a schedule. It adds a Deployment that renews the certificate, and
  # that also restores the caBundle if something removes it.
  interval: ""
  # To sign the certificate with your own CA, name the Secret that holds the CA, such as pki/webhook-ca.
  caSecret: ""
  # If your server does not reload its certificate, list its workload here, such as [deployment/webhook]. The workload
  # is then restarted after each renewal.
  restart: []
  # The CronJob or the Deployment removes the previous CA within 30 days of a renewal. Set a duration such as 7d to choose when.
  dropPreviousAfter: ""

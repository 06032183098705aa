image: registry.example/webhook-certgen:0.1.0
# Empty means 100 years. Hooks renew only at an upgrade, so a short lifetime also needs a CronJob.
validity: ""

# Alert rules for the Prometheus operator. For a Prometheus without the operator, this command prints a rule file:
#
#   sed '1,/^spec:/d' alerts.yaml
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: { name: webhook-certgen, namespace: webhook-status }
spec:
  groups:
    # These rules use the metrics of the Deployment in deployment.yaml.
    - name: webhook-certgen-status
      rules:
        - alert: WebhookUnhealthy
          expr: count by (host, failure_policy) (webhook_certgen_entry_healthy == 0)
          for: 5m
          labels: { severity: critical }
          annotations:
            summary: The API server's calls to {{ $labels.host }} fail, or will fail soon.
            description: Run "webhook-certgen status --all --probe=auto" to see the cause and how to fix it.

        # WebhookUnhealthy follows when a tenth of the lifetime is left.
        - alert: WebhookCertificateExpiresSoon
          expr: |
            min by (host) (
              (webhook_certgen_entry_expiry_timestamp_seconds - time()) / webhook_certgen_entry_lifetime_seconds
            ) < 0.15
          for: 5m
          labels: { severity: warning }
          annotations:
            summary: The certificate of {{ $labels.host }} has less than 15% of its lifetime left.
            description: Run "webhook-certgen status --all --probe=auto" to see its Secret and its expiry, and renew it.

        - alert: WebhookRenewalOverdue
          expr: count by (host) (webhook_certgen_entry_finding{code="renewal-overdue"})
          for: 5m
          labels: { severity: warning }
          annotations:
            summary: webhook-certgen should have renewed the certificate of {{ $labels.host }} by now.
            description: Run "webhook-certgen status --all --probe=auto" to find the workload that should have renewed it.

        - alert: WebhookStatusIncomplete
          expr: max(webhook_certgen_complete) == 0
          for: 15m
          labels: { severity: warning }
          annotations:
            summary: The check of the webhooks cannot read part of the cluster, so it may miss a failure.
            description: Run "kubectl logs --namespace=webhook-status deployment/webhook-status" to see what it cannot read.

        - alert: WebhookStatusStale
          expr: |
            time() - max(webhook_certgen_last_check_timestamp_seconds) > 600
            or absent(webhook_certgen_last_check_timestamp_seconds)
          for: 10m
          labels: { severity: warning }
          annotations:
            summary: The check of the webhooks has stopped, or Prometheus does not scrape it.
            description: Run "kubectl describe pods --namespace=webhook-status" to see why.

    # These rules use the metrics of the Deployments that run "ensure --interval".
    - name: webhook-certgen-ensure
      rules:
        - alert: WebhookCertgenFailing
          expr: max by (secret, code) (webhook_certgen_problem{code=~"pass-failed|renewal-overdue|server-not-reloaded"}) == 1
          for: 10m
          labels: { severity: critical }
          annotations:
            summary: The certificate in Secret {{ $labels.secret }} will expire unless the problem {{ $labels.code }} is fixed.
            description: >-
              Run "kubectl logs --namespace={{ reReplaceAll "/.*" "" $labels.secret }} --selector=webhook-certgen/deployment --prefix"
              to see the cause and how to fix it.

        - alert: WebhookCertgenProblem
          expr: max by (secret, code) (webhook_certgen_problem{code!~"pass-failed|renewal-overdue|server-not-reloaded"}) == 1
          for: 30m
          labels: { severity: warning }
          annotations:
            summary: webhook-certgen has the problem {{ $labels.code }} with Secret {{ $labels.secret }}.
            description: >-
              Run "kubectl logs --namespace={{ reReplaceAll "/.*" "" $labels.secret }} --selector=webhook-certgen/deployment --prefix"
              to see the cause and how to fix it.

        # This also fires after a deliberate uninstall, and then clears by itself after two hours.
        - alert: WebhookCertgenStopped
          expr: |
            count by (secret) (count_over_time(webhook_certgen_passes_total[2h]))
            unless count by (secret) (webhook_certgen_passes_total)
          for: 15m
          labels: { severity: warning }
          annotations:
            summary: The Deployment that renews Secret {{ $labels.secret }} has stopped, or Prometheus cannot scrape it.
            description: >-
              Run "kubectl describe deployments --namespace={{ reReplaceAll "/.*" "" $labels.secret }}
              --selector=app.kubernetes.io/name=webhook-certgen" to see why.

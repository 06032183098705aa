# Alert rules for the Prometheus operator. For a Prometheus without the operator, this command prints a rule file:
#
#   sed '1,/^spec:/d' alerts.yaml
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: { name: webhook-certgen, namespace: webhook-status }
spec:
  groups:
    # These rules use the metrics of the Deployment in deployment.yaml. The label "namespace" of an alert is the namespace of the
    # webhook's Service, or webhook-status if there is none.
    - name: webhook-certgen-status
      rules:
        # Healthy operators renew as late as one day before the expiry, so only the last 12 hours are critical. That part of the
        # rule goes on for ten minutes after the expiry, so that the alert does not resolve before the one with the code "expired" fires.
        - alert: WebhookUnhealthy
          expr: |
            count by (host, failure_policy, code) (webhook_certgen_entry_error{code!="expires-soon"})
            or count by (host, failure_policy, code) (label_replace(
              -600 < webhook_certgen_entry_certificate_expiry_timestamp_seconds - time()
                <= clamp_max(webhook_certgen_entry_certificate_lifetime_seconds / 10, 12 * 3600),
              "code", "expires-soon", "", ""
            ))
          for: 5m
          labels:
            severity: critical
            namespace: '{{ if match `^[^.]+\.[^.]+\.svc$` $labels.host }}{{ reReplaceAll `^[^.]+\.|\.svc$` "" $labels.host }}{{ else }}webhook-status{{ end }}'
          annotations:
            summary: The API server's calls to {{ $labels.host }} fail, or are about to fail ({{ $labels.code }}).
            description: Run "webhook-certgen status --all --probe=auto" to see the cause and how to fix it.

        - alert: WebhookCertificateExpiresSoon
          expr: |
            min by (host) (
              webhook_certgen_entry_certificate_expiry_timestamp_seconds
                <= time() + clamp_max(webhook_certgen_entry_certificate_lifetime_seconds / 10, 14 * 86400)
            )
          for: 5m
          labels:
            severity: warning
            code: expires-soon
            namespace: '{{ if match `^[^.]+\.[^.]+\.svc$` $labels.host }}{{ reReplaceAll `^[^.]+\.|\.svc$` "" $labels.host }}{{ else }}webhook-status{{ end }}'
          annotations:
            summary: A certificate that {{ $labels.host }} relies on is valid only until {{ $value | humanizeTimestamp }}.
            description: Run "webhook-certgen status --all --probe=auto" to see its Secret and its expiry, and renew it.

        - alert: WebhookRenewalOverdue
          expr: count by (host, code) (webhook_certgen_entry_finding{code="renewal-overdue"})
          for: 5m
          labels:
            severity: warning
            namespace: '{{ if match `^[^.]+\.[^.]+\.svc$` $labels.host }}{{ reReplaceAll `^[^.]+\.|\.svc$` "" $labels.host }}{{ else }}webhook-status{{ end }}'
          annotations:
            summary: webhook-certgen should have renewed the certificate of {{ $labels.host }} by now.
            description: Run "webhook-certgen status --all --probe=auto" to find the workload that should have renewed it.

        - alert: WebhookStatusIncomplete
          expr: max(webhook_certgen_complete) == 0
          for: 15m
          labels: { severity: warning, code: unreadable, namespace: webhook-status }
          annotations:
            summary: The check of the webhooks cannot read part of the cluster, so it may miss a failure.
            description: Run "kubectl logs --namespace=webhook-status deployment/webhook-status" to see what it cannot read.

        - alert: WebhookStatusStale
          expr: |
            time() - max(webhook_certgen_last_check_timestamp_seconds) > 600
            or absent(webhook_certgen_last_check_timestamp_seconds)
          for: 10m
          labels: { severity: warning, code: not-running, namespace: webhook-status }
          annotations:
            summary: The check of the webhooks has stopped, or Prometheus does not scrape it.
            description: Run "kubectl describe pods --namespace=webhook-status" to see why.

    # These rules use the metrics of the Deployments that run "ensure --interval".
    - name: webhook-certgen-ensure
      rules:
        - alert: WebhookCertgenFailing
          expr: max by (secret, code) (webhook_certgen_problem{code=~"pass-failed|renewal-overdue|server-not-reloaded"}) == 1
          for: 10m
          labels:
            severity: critical
            namespace: '{{ reReplaceAll "/.*" "" $labels.secret }}'
          annotations:
            summary: The certificate in Secret {{ $labels.secret }} will expire unless the problem {{ $labels.code }} is fixed.
            description: >-
              Run "kubectl logs --namespace={{ reReplaceAll "/.*" "" $labels.secret }} --selector=webhook-certgen/deployment --prefix --tail=-1"
              to see the cause and how to fix it.

        - alert: WebhookCertgenProblem
          expr: max by (secret, code) (webhook_certgen_problem{code!~"pass-failed|renewal-overdue|server-not-reloaded"}) == 1
          for: 30m
          labels:
            severity: warning
            namespace: '{{ reReplaceAll "/.*" "" $labels.secret }}'
          annotations:
            summary: webhook-certgen has the problem {{ $labels.code }} with Secret {{ $labels.secret }}.
            description: >-
              Run "kubectl logs --namespace={{ reReplaceAll "/.*" "" $labels.secret }} --selector=webhook-certgen/deployment --prefix --tail=-1"
              to see the cause and how to fix it.

        # This also fires after a deliberate uninstall, and then clears by itself after two hours.
        - alert: WebhookCertgenStopped
          expr: |
            count by (secret) (count_over_time(webhook_certgen_passes_total[2h]))
            unless count by (secret) (webhook_certgen_passes_total)
          for: 15m
          labels:
            severity: warning
            code: not-running
            namespace: '{{ reReplaceAll "/.*" "" $labels.secret }}'
          annotations:
            summary: The Deployment that renews Secret {{ $labels.secret }} has stopped, or Prometheus cannot scrape it.
            description: >-
              Run "kubectl describe deployments --namespace={{ reReplaceAll "/.*" "" $labels.secret }}
              --selector=app.kubernetes.io/name=webhook-certgen" to see why.

    # This rule uses the API server's own metrics, so it also catches a firewall, a server that hangs and a URL that refuses.
    - name: webhook-certgen-apiserver
      rules:
        # One failure keeps the condition true for almost five minutes, so the failures must go on for ten more.
        - alert: WebhookCallsFailing
          expr: |
            label_replace(
              sum by (name, type) (increase(apiserver_admission_webhook_rejection_count{error_type="calling_webhook_error"}[5m])) > 0,
              "failure_policy", "Fail", "", ""
            )
            or label_replace(
              sum by (name, type) (increase(apiserver_admission_webhook_fail_open_count[5m])) > 0,
              "failure_policy", "Ignore", "", ""
            )
          for: 14m
          labels: { severity: critical, code: calling-webhook-error, namespace: webhook-status }
          annotations:
            summary: The API server has been unable to call the webhook {{ $labels.name }} for more than ten minutes.
            description: >-
              Run "webhook-certgen status --all --probe=auto" from outside the cluster to see the cause and how to fix it. If that finds
              no problem, the server accepts connections but answers too late or with an error, so read the server's log.

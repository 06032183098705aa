{{- /* What "webhook-certgen manifests" prints, less the TTL: a GitOps tool would make a Job that has gone again. */}}
{{- define "webhook-certgen.jobDefaults" -}}
backoffLimit: 3
activeDeadlineSeconds: 840
template:
  metadata:
    labels: { app.kubernetes.io/name: webhook-certgen, sidecar.istio.io/inject: "false" }
    annotations: { linkerd.io/inject: disabled }
  spec:
    restartPolicy: Never
    nodeSelector: { kubernetes.io/os: linux }
    securityContext: { runAsNonRoot: true, seccompProfile: { type: RuntimeDefault } }
    containers:
      - name: ensure
        resources: { requests: { cpu: 100m, memory: 96Mi }, limits: { memory: 256Mi } }
        securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
{{- end -}}

{{- /* The spec of the Job, and of the CronJob's Jobs, as JSON. */}}
{{- define "webhook-certgen.jobSpec" -}}
  {{- $settings := .settings -}}
  {{- $spec := include "webhook-certgen.jobDefaults" . | fromYaml -}}
  {{- include "webhook-certgen.merge" (dict "into" $spec.template.metadata.labels "from" $settings.podLabels) -}}

  {{- $pod := set $spec.template.spec "serviceAccountName" .metadata.name -}}
  {{- include "webhook-certgen.merge" (dict "into" $pod.nodeSelector "from" $settings.nodeSelector) -}}
  {{- with $settings.tolerations }}{{ $_ := set $pod "tolerations" . }}{{ end -}}
  {{- $pullSecrets := list -}}
  {{- range $settings.imagePullSecrets -}}
    {{- $pullSecrets = append $pullSecrets (ternary . (dict "name" .) (kindIs "map" .)) -}}
  {{- end -}}
  {{- with uniq $pullSecrets }}{{ $_ := set $pod "imagePullSecrets" . }}{{ end -}}

  {{- $container := set (first $pod.containers) "image" $settings.image -}}
  {{- $_ := set $container "args" (include "webhook-certgen.args" . | fromJsonArray) -}}
  {{- range $part, $amounts := $settings.resources -}}
    {{- include "webhook-certgen.merge" (dict "into" (get $container.resources $part) "from" $amounts) -}}
  {{- end -}}
  {{- toJson $spec -}}
{{- end -}}

{{- define "webhook-certgen.args" -}}
  {{- $settings := .settings -}}
  {{- $args := list "ensure" -}}
  {{- /* The window that 100 years have anyway. Spelled out, it also replaces a short certificate after a rollback. */ -}}
  {{- $renewBefore := ternary "" "33y" (hasKey $settings "validity") -}}
  {{- range list
    (dict "flag" "namespace" "value" .metadata.namespace)
    (dict "flag" "secret-name" "value" $settings.secretName)
    (dict "flag" "validating-name" "value" $settings.validating)
    (dict "flag" "mutating-name" "value" $settings.mutating)
    (dict "flag" "apiservice-name" "value" $settings.apiServices)
    (dict "flag" "crds" "value" $settings.crds)
    (dict "flag" "host" "value" $settings.hosts)
    (dict "flag" "renew-before" "value" $renewBefore)
    (dict "flag" "validity" "value" ($settings.validity | default "100y"))
    (dict "flag" "owner" "value" (print "serviceaccount/" .metadata.name))
    (dict "flag" "drop-previous-after" "value" $settings.dropPreviousAfter)
    (dict "flag" "restart" "value" $settings.restart)
    (dict "flag" "secret-type" "value" $settings.secretType) -}}
    {{- if .value }}{{ $args = append $args (printf "--%s=%s" .flag (join "," .value)) }}{{ end -}}
  {{- end -}}
  {{- toJson $args -}}
{{- end -}}

{{- /* Changes "into" and prints nothing. Unlike mergeOverwrite, it takes null to remove a key. */}}
{{- define "webhook-certgen.merge" -}}
  {{- range $key, $value := .from -}}
    {{- $_ := set $.into $key $value -}}
    {{- if kindIs "invalid" $value }}{{ $_ = unset $.into $key }}{{ end -}}
  {{- end -}}
{{- end -}}

{{- /* Returns the Deployment that runs "ensure --interval", as JSON. It is the one that "webhook-certgen manifests" prints. */}}
{{- define "webhook-certgen.deployment" -}}
  {{- /* On the host network, each Secret gets a port of its own, and the old pod must free that port for the new one. */ -}}
  {{- $port := 19477 -}}
  {{- $strategy := dict "type" "RollingUpdate" "rollingUpdate" (dict "maxSurge" 1 "maxUnavailable" 0) -}}
  {{- if dig "spec" "template" "spec" "hostNetwork" false (.settings.overrides | default dict) -}}
    {{- $port = add 20000 (mod (list .metadata.namespace .metadata.name | toJson | sha256sum | trunc 8 | print "0x" | int64) 10000) -}}
    {{- $strategy = dict "type" "Recreate" -}}
  {{- end -}}

  {{- $input := set (deepCopy .) "moreArgs" (list (print "--interval=" .settings.interval) (print "--listen=:" $port)) -}}
  {{- $_ := set $input "moreFields" (dict
    "resources" (dict "requests" (dict "cpu" "10m" "memory" "128Mi"))
    "ports" (list (dict "name" "metrics" "containerPort" $port))
    "readinessProbe" (dict "httpGet" (dict "path" "/readyz" "port" "metrics") "periodSeconds" 5 "timeoutSeconds" 5 "failureThreshold" 2)
    "livenessProbe" (dict "httpGet" (dict "path" "/healthz" "port" "metrics") "periodSeconds" 20 "timeoutSeconds" 10)) -}}
  {{- $job := include "webhook-certgen.job" $input | fromJson -}}
  {{- $metadata := deepCopy .metadata -}}
  {{- if not $job.metadata.annotations }}{{ $_ := unset $job.metadata "annotations" }}{{ end -}}
  {{- include "webhook-certgen.merge" (dict "into" $metadata "from" $job.metadata) -}}
  {{- $_ := set $metadata "name" (print (trimSuffix "-certgen" .metadata.name) "-certgen") -}}

  {{- /* These fields are set after the overrides, because a Deployment does not work without them. */ -}}
  {{- $selector := dict "webhook-certgen/deployment" $metadata.name -}}
  {{- $required := dict "metadata" (dict "labels" $selector) "spec" (dict "restartPolicy" "Always") -}}
  {{- include "webhook-certgen.merge" (dict "into" $job.spec.template "from" $required) -}}

  {{- $spec := dict "replicas" 1 "strategy" $strategy "selector" (dict "matchLabels" $selector) "template" $job.spec.template -}}
  {{- dict "apiVersion" "apps/v1" "kind" "Deployment" "metadata" $metadata "spec" $spec | toJson -}}
{{- end -}}
